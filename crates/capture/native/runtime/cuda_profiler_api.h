// Samples include this header, which a toolkit has and NVIDIA's compiler packages do not.
#pragma once

#include <driver_types.h>

extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();
