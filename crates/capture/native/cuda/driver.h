// Calls the driver through the types of its own header, and finds each call by name, so that the hook links to nothing.

#pragma once

#include <cuda.h>
#include <dlfcn.h>
#include <sys/uio.h>

#include "../link.h"

static void *driver;

static CUresult absent_call(void) { return CUDA_ERROR_NOT_SUPPORTED; }

// The header renames many calls to their latest version.
#define NAME_OF(symbol) #symbol
#define DRIVER(call)                                                                                                   \
    ({                                                                                                                 \
        static void *found;                                                                                            \
        (__typeof__(&call))(found ?: (found = dlsym(driver, NAME_OF(call)) ?: (void *)absent_call));                   \
    })

static CUresult wait_for(CUstream stream) { return DRIVER(cuStreamSynchronize)(stream); }

// A kernel may be waiting for the host, or for a launch that is yet to come, so this gives up after a few seconds.
static CUresult outcome_on(CUstream stream) {
    CUresult status;
    for (time_t start = time(NULL); (status = DRIVER(cuStreamQuery)(stream)) == CUDA_ERROR_NOT_READY && time(NULL) - start < 3;) sched_yield();
    return status;
}

// Never `cuMemcpyAsync`, which takes any address that it does not know for the host's, and then crashes the program on it.
static CUresult copy_on(CUstream stream, void *to, CUdeviceptr from, size_t bytes) {
    return DRIVER(cuMemcpyDtoHAsync)(to, from, bytes, stream);
}

// Asks every time, since a reset of the device undoes it. Gives the device's address for the memory, or zero.
static CUdeviceptr pin(void *memory, size_t bytes) {
    CUdeviceptr address = 0;
    if (!DRIVER(cuMemHostGetDevicePointer)(&address, memory, 0)) return address;
    if (DRIVER(cuMemHostRegister)(memory, bytes, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)) return 0;
    return DRIVER(cuMemHostGetDevicePointer)(&address, memory, 0) ? 0 : address;
}

static int attribute(CUdevice_attribute which) {
    CUdevice device = 0;
    int value = 0;
    DRIVER(cuCtxGetDevice)(&device);
    DRIVER(cuDeviceGetAttribute)(&value, which, device);
    return value;
}

// Another thread may be recording a graph, which a wait in this one would spoil unless it says that it means no harm.
static CUstreamCaptureMode exchange_capture_mode(CUstreamCaptureMode mode) {
    DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
    return mode;
}

// Gives how many bytes could be read. NVIDIA's own libraries hand the driver pointers that are not what the header says,
// so no pointer of a call is followed on trust.
static size_t read_safely(void *to, const void *from, size_t bytes) {
    struct iovec here = {to, bytes}, there = {(void *)from, bytes};
    ssize_t n_read = process_vm_readv(getpid(), &here, 1, &there, 1, 0);
    // Where the system forbids that call, there is only trust.
    if (n_read < 0 && errno != EFAULT && from) return memcpy(to, from, bytes), bytes;
    return n_read < 0 ? 0 : n_read;
}

// NULL where it runs into memory that cannot be read. The caller frees it.
static char *read_text_safely(const char *from) {
    const size_t page_bytes = 4096;
    char *text = NULL;
    for (size_t length = 0, piece;; length += piece) {
        piece = page_bytes - (uintptr_t)(from + length) % page_bytes;
        text = realloc(text, length + piece);
        if (read_safely(text + length, from + length, piece) != piece) return free(text), NULL;
        if (memchr(text + length, 0, piece)) return text;
    }
}

static void tell(const char *news, uint64_t first, uint64_t second) {
    link_begin(news);
    put_word(first), put_word(second);
    link_end();
}
