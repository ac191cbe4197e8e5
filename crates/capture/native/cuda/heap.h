// The heap of kernels' `malloc`. The driver neither tells where it is nor copies from it, so small kernels do both.

#pragma once

#include "driver.h"

// `find` gives the addresses of a tiny block and of the largest that it can get up to a size, and frees both.
static const char HEAP_KERNELS[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".extern .func (.param .b64 block) malloc(.param .b64 bytes);\n"
    ".extern .func free(.param .b64 block);\n"
    ".visible .entry find(.param .u64 out, .param .u64 most) {\n"
    "  .reg .b64 %out, %bytes, %tiny, %large; .reg .pred %again;\n"
    "  ld.param.u64 %out, [out]; ld.param.u64 %bytes, [most];\n"
    "  { .param .b64 size; .param .b64 got; st.param.b64 [size], 16; call (got), malloc, (size); ld.param.b64 %tiny, [got]; }\n"
    "halve:\n"
    "  shr.u64 %bytes, %bytes, 1;\n"
    "  { .param .b64 size; .param .b64 got; st.param.b64 [size], %bytes; call (got), malloc, (size); ld.param.b64 %large, [got]; }\n"
    "  setp.eq.u64 %again, %large, 0; setp.gt.and.u64 %again, %bytes, 16, %again; @%again bra halve;\n"
    "  st.global.v2.u64 [%out], {%tiny, %large};\n"
    "  { .param .b64 block; st.param.b64 [block], %large; call free, (block); }\n"
    "  { .param .b64 block; st.param.b64 [block], %tiny; call free, (block); }\n"
    "}\n"
    ".visible .entry copy(.param .u64 to, .param .u64 from) {\n"
    "  .reg .b32 %block, %thread; .reg .b64 %at, %to, %from, %low, %high;\n"
    "  mov.u32 %block, %ctaid.x; mov.u32 %thread, %tid.x; mad.lo.u32 %thread, %block, 256, %thread; mul.wide.u32 %at, %thread, 16;\n"
    "  ld.param.u64 %from, [from]; add.u64 %from, %from, %at; ld.global.v2.u64 {%low, %high}, [%from];\n"
    "  ld.param.u64 %to, [to]; add.u64 %to, %to, %at; st.global.v2.u64 [%to], {%low, %high};\n"
    "}\n";

// One block of `copy` moves a page. No GPU has smaller ones.
enum { HEAP_PAGE_BYTES = 4096, COPYING_THREADS = 256 };

// The line's lock guards the list.
typedef struct Heap {
    unsigned long long context;
    CUfunction copy;
    CUdeviceptr start, end;
    struct Heap *next;
} Heap;

static Heap *heaps;

static unsigned long long context_id(void) {
    unsigned long long id = 0;
    DRIVER(cuCtxGetId)(NULL, &id);
    return id;
}

// Call it only when a kernel that allocates is about to run, since the heap's size is fixed from then on. The heap is one
// range, and while it is empty the two blocks lie at its two ends. Later they span only a part of it.
static const Heap *find_heap(CUstream stream, const void *answer, CUdeviceptr answer_on_device) {
    size_t most = 0;
    CUmodule module;
    CUfunction find, copy;
    if (!answer_on_device || DRIVER(cuCtxGetLimit)(&most, CU_LIMIT_MALLOC_HEAP_SIZE) || DRIVER(cuModuleLoadData)(&module, HEAP_KERNELS)
        || DRIVER(cuModuleGetFunction)(&find, module, "find") || DRIVER(cuModuleGetFunction)(&copy, module, "copy")
        || DRIVER(cuLaunchKernel)(find, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&answer_on_device, &most}, NULL) || wait_for(stream)) {
        return NULL;
    }
    const CUdeviceptr *blocks = answer;
    CUdeviceptr low = blocks[blocks[1] < blocks[0]], high = blocks[blocks[1] >= blocks[0]];
    if (!low || high - low > most) return NULL;
    Heap *heap = malloc(sizeof *heap);
    *heap = (Heap){context_id(), copy, low / HEAP_PAGE_BYTES * HEAP_PAGE_BYTES, (high / HEAP_PAGE_BYTES + 1) * HEAP_PAGE_BYTES, heaps};
    return heaps = heap;
}

static const Heap *heap_holding(CUdeviceptr address, size_t bytes) {
    const Heap *heap = address % HEAP_PAGE_BYTES || bytes % HEAP_PAGE_BYTES ? NULL : heaps;
    while (heap && (address < heap->start || address + bytes > heap->end || heap->context != context_id())) heap = heap->next;
    return heap;
}

static CUresult copy_from_heap(const Heap *heap, CUstream stream, CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    if (!to) return CUDA_ERROR_OUT_OF_MEMORY;
    return DRIVER(cuLaunchKernel)(heap->copy, bytes / HEAP_PAGE_BYTES, 1, 1, COPYING_THREADS, 1, 1, 0, stream, (void *[]){&to, &from}, NULL);
}
