// Tells lanewise what is inside textures and surfaces, which only the driver can see into.

#pragma once

#include "driver.h"

// A surface is told as a texture with no sampler.
static void tell_image(const char *news, uint32_t context, uint64_t handle, const CUDA_RESOURCE_DESC *resource,
                       const CUDA_TEXTURE_DESC *how, int has_view) {
    CUDA_ARRAY3D_DESCRIPTOR shape = {0};
    uint64_t source = 0, pitch = 0;
    if (resource->resType == CU_RESOURCE_TYPE_ARRAY) {
        source = (uint64_t)resource->res.array.hArray;
        DRIVER(cuArray3DGetDescriptor)(&shape, resource->res.array.hArray);
    } else if (resource->resType == CU_RESOURCE_TYPE_LINEAR) {
        __auto_type line = resource->res.linear;
        source = line.devPtr;
        shape = (CUDA_ARRAY3D_DESCRIPTOR){line.sizeInBytes, 0, 0, line.format, line.numChannels};
    } else if (resource->resType == CU_RESOURCE_TYPE_PITCH2D) {
        __auto_type rows = resource->res.pitch2D;
        source = rows.devPtr, pitch = rows.pitchInBytes;
        shape = (CUDA_ARRAY3D_DESCRIPTOR){rows.width, rows.height, 0, rows.format, rows.numChannels};
    }
    const float *border = how->borderColor;
    const uint64_t words[] = {
        context, handle, resource->resType, source, pitch, shape.Width, shape.Height, shape.Depth,
        shape.Format, shape.NumChannels, shape.Flags, how->addressMode[0], how->addressMode[1], how->addressMode[2],
        how->filterMode, how->flags, border[0] || border[1] || border[2] || border[3], has_view,
    };
    link_begin(news);
    put_raw(words, sizeof words);
    link_end();
}

static void put_array(CUstream stream, int is_too_late) {
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_ARRAY, .srcArray = (CUarray)get_word(), .dstMemoryType = CU_MEMORYTYPE_HOST};
    copy.dstPitch = copy.WidthInBytes = get_word();
    copy.dstHeight = copy.Height = get_word();
    copy.Depth = get_word();
    size_t bytes = copy.WidthInBytes * copy.Height * copy.Depth;
    copy.dstHost = malloc(bytes);
    CUresult status = is_too_late ? CUDA_ERROR_NOT_FOUND
        : !copy.dstHost ? CUDA_ERROR_OUT_OF_MEMORY : DRIVER(cuMemcpy3DAsync)(&copy, stream) ?: wait_for(stream);
    put_word(status), put_bytes(copy.dstHost, status ? 0 : bytes);
    free(copy.dstHost);
}
