// A kernel node that copies memory to the host at its place in a graph. It serves where a graph cannot be held: the launch
// of one that copies ordinary host memory does not return until it has run, and lets no other thread use the driver meanwhile.

#pragma once

#include "driver.h"

enum { MAX_PIECES = 255, COPIER_BLOCKS = 64, COPIER_THREADS = 256 };

typedef struct {
    uint64_t from, to, bytes;
} Piece;

// It is pinned, and the kernel reads it. The list ends with a piece of no bytes.
typedef struct {
    Piece pieces[MAX_PIECES + 1];
    CUfunction function;
    char *buffer;
} Copier;

static const char COPIER_KERNEL[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".visible .entry copy(.param .u64 pieces) {\n"
    "  .reg .b32 %block, %thread, %threads, %byte; .reg .b64 %piece, %from, %to, %bytes, %at, %step, %address; .reg .pred %done;\n"
    "  ld.param.u64 %piece, [pieces]; mov.u32 %threads, %ntid.x; mov.u32 %block, %nctaid.x; mul.wide.u32 %step, %block, %threads;\n"
    "  mov.u32 %block, %ctaid.x; mov.u32 %thread, %tid.x; mad.lo.u32 %thread, %block, %threads, %thread;\n"
    "next_piece:\n"
    "  ld.volatile.global.u64 %bytes, [%piece+16]; setp.eq.u64 %done, %bytes, 0; @%done ret;\n"
    "  ld.volatile.global.u64 %from, [%piece]; ld.volatile.global.u64 %to, [%piece+8];\n"
    "  add.u64 %piece, %piece, 24; cvt.u64.u32 %at, %thread;\n"
    "next_byte:\n"
    "  setp.ge.u64 %done, %at, %bytes; @%done bra next_piece;\n"
    "  add.u64 %address, %from, %at; ld.global.u8 %byte, [%address];\n"
    "  add.u64 %address, %to, %at; st.global.u8 [%address], %byte;\n"
    "  add.u64 %at, %at, %step; bra next_byte;\n"
    "}\n";

// NULL where the driver refuses. Never freed, since a graph may be copied.
static Copier *new_copier(void) {
    CUmodule module;
    CUfunction function;
    Copier *copier;
    if (DRIVER(cuModuleLoadData)(&module, COPIER_KERNEL) || DRIVER(cuModuleGetFunction)(&function, module, "copy")
        || DRIVER(cuMemHostAlloc)((void **)&copier, sizeof *copier, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)) {
        return NULL;
    }
    *copier = (Copier){.function = function};
    return copier;
}

static CUresult add_copier(CUgraphNode *added, CUgraph graph, const CUgraphNode *before, size_t count, Copier *copier) {
    CUDA_KERNEL_NODE_PARAMS how = {copier->function, COPIER_BLOCKS, 1, 1, COPIER_THREADS, 1, 1, 0, (void *[]){&copier}};
    return DRIVER(cuGraphAddKernelNode)(added, graph, before, count, &how);
}

// The pieces have their sources and sizes. With no room for them, nothing is copied.
static void arm_copier(Copier *copier, size_t n_pieces) {
    size_t total = 0;
    for (size_t at = 0; at < n_pieces; ++at) copier->pieces[at].to = total, total += copier->pieces[at].bytes;
    if (!total || DRIVER(cuMemHostAlloc)((void **)&copier->buffer, total, CU_MEMHOSTALLOC_DEVICEMAP)) copier->buffer = NULL, n_pieces = 0;
    for (size_t at = 0; at < n_pieces; ++at) copier->pieces[at].to += (uint64_t)copier->buffer;
    copier->pieces[n_pieces].bytes = 0;
}

// A graph that may still be running keeps the buffer.
static void disarm_copier(Copier *copier, int has_ended) {
    copier->pieces[0].bytes = 0;
    if (copier->buffer && has_ended) DRIVER(cuMemFreeHost)(copier->buffer);
    copier->buffer = NULL;
}

static CUresult read_copy(const Copier *copier, void *to, uint64_t from, size_t bytes) {
    for (const Piece *piece = copier->pieces; piece->bytes; ++piece) {
        if (from < piece->from || from + bytes > piece->from + piece->bytes) continue;
        return memcpy(to, (const char *)piece->to + (from - piece->from), bytes), CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}
