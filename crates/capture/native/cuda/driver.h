// The little of the driver's API that the hook uses. It finds calls by name, and so needs no CUDA header.

#pragma once

#include <dlfcn.h>

#include "../link.h"

typedef void *Handle;

// CUlaunchConfig, and the parameters that follow the function in cuLaunchKernel.
typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    Handle stream;
} Shape;

typedef struct {
    Handle function;
    Shape shape;
    void **arguments, **extra;
} Launch;

enum { OUT_OF_MEMORY = 2, NOT_READY = 600, NOT_SUPPORTED = 801 };

static void *driver;

static int absent_call(void) { return NOT_SUPPORTED; }

#define DRIVER(name, ...)                                                                                              \
    ({                                                                                                                 \
        static void *found;                                                                                            \
        (int (*)(__VA_ARGS__))(found ?: (found = dlsym(driver, #name) ?: (void *)absent_call));                        \
    })

static int wait_for(Handle stream) { return DRIVER(cuStreamSynchronize, Handle)(stream); }

static int copy_on(Handle stream, void *to, uint64_t from, size_t bytes) {
    return DRIVER(cuMemcpyAsync, void *, uint64_t, size_t, Handle)(to, from, bytes, stream);
}

// Asks every time, since a reset of the device undoes it. Gives the device's address for the memory, or zero.
static uint64_t pin(void *memory, size_t bytes) {
    enum { PORTABLE_AND_MAPPED = 3 };
    __auto_type locate = DRIVER(cuMemHostGetDevicePointer_v2, uint64_t *, void *, unsigned);
    uint64_t address = 0;
    if (!locate(&address, memory, 0)) return address;
    if (DRIVER(cuMemHostRegister_v2, void *, size_t, unsigned)(memory, bytes, PORTABLE_AND_MAPPED)) return 0;
    return locate(&address, memory, 0) ? 0 : address;
}

static void tell(const char *news, uint64_t first, uint64_t second) {
    link_begin(news);
    put_word(first), put_word(second);
    link_end();
}
