// Read before every C++ AMP source: the language's keywords, as clang's CUDA attributes.
#pragma once
#pragma clang system_header

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))

// glibc has a function called index, which would hide the class.
#define index __glibc_index
#include <string.h>
#include <strings.h>
#undef index

// clang's own <new> is written in terms of these.
#include <stdlib.h>
extern "C" __device__ void *malloc(size_t bytes);
extern "C" __device__ void free(void *pointer);

#define __AMP_ON_amp __device__
#define __AMP_ON_cpu __host__
#define __AMP_ON_
#define __AMP_RESTRICT(first, second, ...) __AMP_ON_##first __AMP_ON_##second
#define restrict(...) __AMP_RESTRICT(__VA_ARGS__, , )
#define __forceinline inline __attribute__((always_inline))
#define tile_static __attribute__((shared))

// With no debug information of its own, a library call is part of the line that makes it.
#define __AMP_HIDDEN __attribute__((always_inline, nodebug))
#define __AMP_BOTH __AMP_HIDDEN __host__ __device__
#define __AMP_KERNEL __AMP_HIDDEN __device__ inline

// C++ AMP runs no constructor of a tile_static variable, and clang refuses one that has any. A union hides it.
template <class T> union __tile_static {
    char none;
    T value;
    // A template's constructor is read in time for clang to see that it is empty only if it is constexpr.
    __device__ constexpr __tile_static() : none() {}
};

#include "../windows/console.h"
#include "../windows/crt.h"
