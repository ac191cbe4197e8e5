// Tells lanewise what is inside textures and graphs, which only the driver can see into.

#pragma once

#include "driver.h"

// CUDA_ARRAY3D_DESCRIPTOR
typedef struct {
    size_t size[3];
    unsigned format, channels, flags;
} ArrayShape;

// The start of CUDA_RESOURCE_DESC.
typedef struct {
    enum { ARRAY, MIPMAPS, LINEAR, PITCHED } kind;
    uint64_t source;
    unsigned format, channels;
    size_t width, height, pitch;
} Resource;

// The start of CUDA_TEXTURE_DESC.
typedef struct {
    unsigned addressing[3], filter, flags, about_mipmaps[5], border[4];
} Sampling;

static void tell_texture(uint32_t context, uint64_t handle, const Resource *resource, const Sampling *how, int has_view) {
    ArrayShape shape = {{resource->width, resource->kind == PITCHED ? resource->height : 0, 0}, resource->format, resource->channels, 0};
    if (resource->kind == ARRAY) DRIVER(cuArray3DGetDescriptor_v2, ArrayShape *, uint64_t)(&shape, resource->source);
    const uint64_t words[] = {
        context, handle, resource->kind, resource->source, resource->pitch, shape.size[0], shape.size[1], shape.size[2],
        shape.format, shape.channels, shape.flags, how->addressing[0], how->addressing[1], how->addressing[2],
        how->filter, how->flags, how->border[0] | how->border[1] | how->border[2] | how->border[3], has_view,
    };
    link_begin("texture");
    put_raw(words, sizeof words);
    link_end();
}

static void put_array(Handle stream) {
    enum { IN_HOST = 1, IN_ARRAY = 3 };
    // CUDA_MEMCPY3D
    struct {
        struct {
            size_t origin[4];
            unsigned kind;
            void *host;
            uint64_t device, array, reserved, pitch, height;
        } from, to;
        size_t size[3];
    } copy = {.from = {.kind = IN_ARRAY, .array = get_word()}, .to = {.kind = IN_HOST}};
    get_raw(copy.size, sizeof copy.size);
    size_t bytes = copy.size[0] * copy.size[1] * copy.size[2];
    copy.to.host = malloc(bytes), copy.to.pitch = copy.size[0], copy.to.height = copy.size[1];
    int status = !copy.to.host ? OUT_OF_MEMORY : DRIVER(cuMemcpy3DAsync_v2, void *, Handle)(&copy, stream) ?: wait_for(stream);
    put_word(status), put_bytes(copy.to.host, status ? 0 : bytes);
    free(copy.to.host);
}

static void put_kernels_of(Handle graph) {
    enum { KERNEL_NODE = 0, GRAPH_NODE = 4 };
    __auto_type list = DRIVER(cuGraphGetNodes, Handle, Handle *, size_t *);
    size_t count = 0;
    list(graph, NULL, &count);
    Handle *nodes = calloc(count, sizeof *nodes), child;
    if (!nodes || list(graph, nodes, &count)) count = 0;
    for (size_t at = 0; at < count; ++at) {
        // CUDA_KERNEL_NODE_PARAMS, which has a function or else a kernel.
        struct {
            Handle function;
            unsigned shape[7];
            Handle arguments, extra, kernel, context;
        } node = {0};
        const char *name = NULL;
        int kind = -1;
        DRIVER(cuGraphNodeGetType, Handle, int *)(nodes[at], &kind);
        if (kind == GRAPH_NODE && !DRIVER(cuGraphChildGraphNodeGetGraph, Handle, Handle *)(nodes[at], &child)) put_kernels_of(child);
        if (kind != KERNEL_NODE) continue;
        DRIVER(cuGraphKernelNodeGetParams_v2, Handle, void *)(nodes[at], &node);
        if (DRIVER(cuFuncGetName, const char **, Handle)(&name, node.function)) {
            DRIVER(cuKernelGetName, const char **, Handle)(&name, node.kernel ?: node.function);
        }
        put_text(name && *name ? name : "a kernel with no name");
    }
    free(nodes);
}

// An empty name ends the list.
static void tell_graph(Handle instance, Handle graph) {
    link_begin("graph");
    put_word((uint64_t)instance), put_kernels_of(graph), put_text("");
    link_end();
}
