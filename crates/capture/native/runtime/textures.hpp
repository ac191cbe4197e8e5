// Arrays and texture objects. An array is packed pixels in device memory, and a texture's handle is the address of
// the descriptor that lanewise's sampler reads.

namespace {

// `lanewise_launch::Image`, whose numbers are OpenCL's.
struct Image {
    void *pixels;
    uint32_t size[3], order, format, pixel_bytes, sampler[3];
};
constexpr size_t IMAGE_BYTES = offsetof(Image, sampler) + sizeof Image::sampler;

// The sampler takes no pitch, so a pitched texture has a packed copy, made afresh before each launch.
struct Packed {
    void *pixels;
    Work refresh;
};
using PackedTextures = std::map<cudaTextureObject_t, Packed>;

// Zero for a format that the sampler lacks.
uint32_t channel_type(cudaChannelFormatDesc format, cudaTextureReadMode mode) {
    int width = format.x == 8 ? 0 : format.x == 16 ? 1 : 2;
    bool is_scaled = mode == cudaReadModeNormalizedFloat && width < 2;
    if (format.f == cudaChannelFormatKindSigned) return (is_scaled ? 0x10d0 : 0x10d7) + width;
    if (format.f == cudaChannelFormatKindUnsigned) return (is_scaled ? 0x10d2 : 0x10da) + width;
    return format.f == cudaChannelFormatKindFloat && width > 0 ? 0x10dc + width : 0;
}

uint32_t sampler_bits(const cudaTextureDesc &how, int axis) {
    cudaTextureAddressMode mode = how.addressMode[axis];
    // Without normalized coordinates the hardware clamps where it is asked to wrap or mirror.
    uint32_t addressing = mode == cudaAddressModeBorder ? 4
        : mode == cudaAddressModeClamp || !how.normalizedCoords ? 2
        : mode == cudaAddressModeWrap ? 6 : 8;
    return (how.normalizedCoords != 0) | addressing | (how.filterMode == cudaFilterModeLinear ? 0x20 : 0x10);
}

}  // namespace

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
    return {x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t *result, const cudaChannelFormatDesc *format, cudaExtent size, unsigned flags) {
    if (!result || !format || !size.width) return noted(cudaErrorInvalidValue);
    cudaArray array = {nullptr, *format, size, flags};
    size_t bytes = array.pitch() * array.rows() * std::max<size_t>(size.depth, 1);
    return cudaMalloc((void **)&array.pixels, bytes) ?: give(result, new cudaArray(array));
}
cudaError_t cudaMallocArray(cudaArray_t *array, const cudaChannelFormatDesc *format, size_t width, size_t height, unsigned flags) {
    return cudaMalloc3DArray(array, format, {width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
    cudaError_t status = cudaFree(array ? array->pixels : nullptr);
    return delete array, status;
}

cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc *format, cudaArray_const_t array) { return give(format, array->format); }

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width,
                                size_t rows, cudaMemcpyKind kind) {
    return cudaMemcpy2D(to->at(x, y), to->pitch(), from, pitch, width, rows, kind);
}
cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width,
                                     size_t rows, cudaMemcpyKind kind, cudaStream_t stream) {
    return cudaMemcpy2DAsync(to->at(x, y), to->pitch(), from, pitch, width, rows, kind, stream);
}
cudaError_t cudaMemcpy2DFromArray(void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
                                  size_t rows, cudaMemcpyKind kind) {
    return cudaMemcpy2D(to, pitch, from->at(x, y), from->pitch(), width, rows, kind);
}
cudaError_t cudaMemcpy2DFromArrayAsync(void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
                                       size_t rows, cudaMemcpyKind kind, cudaStream_t stream) {
    return cudaMemcpy2DAsync(to, pitch, from->at(x, y), from->pitch(), width, rows, kind, stream);
}
cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t x, size_t y,
                                     size_t width, size_t rows, cudaMemcpyKind kind) {
    return cudaMemcpy2DFromArray(to->at(to_x, to_y), to->pitch(), from, x, y, width, rows, kind);
}
cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void *from, size_t bytes, cudaMemcpyKind kind) {
    return cudaMemcpy(to->at(x, y), from, bytes, kind);
}
cudaError_t cudaMemcpyFromArray(void *to, cudaArray_const_t from, size_t x, size_t y, size_t bytes, cudaMemcpyKind kind) {
    return cudaMemcpy(to, from->at(x, y), bytes, kind);
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t *texture, const cudaResourceDesc *resource,
                                    const cudaTextureDesc *how, const cudaResourceViewDesc *view) {
    return guarded([&] {
        if (!texture || !resource || !how) return cudaErrorInvalidValue;
        if (view || resource->resType == cudaResourceTypeMipmappedArray) return __lanewiseLacks("mipmaps and texture views");
        if (how->sRGB || std::any_of(how->borderColor, how->borderColor + 4, [](float part) { return part != 0; })) {
            return __lanewiseLacks("sRGB textures and border colours");
        }
        cudaArray array = {};
        Packed packed = {};
        if (resource->resType == cudaResourceTypeArray) {
            array = *resource->res.array.array;
            if (!array.size.height) std::swap(array.size.height, array.size.depth);
        } else if (resource->resType == cudaResourceTypeLinear) {
            array = {(char *)resource->res.linear.devPtr, resource->res.linear.desc};
            array.size.width = resource->res.linear.sizeInBytes / std::max<size_t>(array.pixel_bytes(), 1);
        } else {
            auto from = resource->res.pitch2D;
            array = {nullptr, from.desc, {from.width, from.height, 0}};
            if (cudaError_t status = cudaMalloc((void **)&array.pixels, array.pitch() * from.height)) return status;
            packed = {array.pixels, copying(array.pixels, array.pitch(), from.devPtr, from.pitchInBytes, array.pitch(),
                                            from.height, cudaMemcpyDeviceToDevice)};
        }
        Image image = {array.pixels,
                       {uint32_t(array.size.width), uint32_t(array.rows()), std::max(uint32_t(array.size.depth), 1u)},
                       array.format.w ? 0x10b5u : array.format.y ? 0x10b2u : 0x10b0u,
                       channel_type(array.format, how->readMode),
                       uint32_t(array.pixel_bytes()),
                       {sampler_bits(*how, 0), sampler_bits(*how, 1), sampler_bits(*how, 2)}};
        if (!image.format) return __lanewiseLacks("textures of this channel format");
        void *handle;
        if (cudaError_t status = cudaMalloc(&handle, IMAGE_BYTES)) return status;
        *texture = cudaTextureObject_t(handle);
        if (packed.pixels) the<PackedTextures>()[*texture] = packed;
        return cudaMemcpy(handle, &image, IMAGE_BYTES, cudaMemcpyHostToDevice);
    });
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texture) {
    Turn turn;
    if (auto packed = the<PackedTextures>().extract(texture)) cudaFree(packed.mapped().pixels);
    return cudaFree((void *)texture);
}

// A surface has a texture's descriptor, of which it uses only the layout.
cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t *surface, const cudaResourceDesc *resource) {
    const cudaTextureDesc how = {};
    if (resource && resource->resType != cudaResourceTypeArray) return noted(cudaErrorInvalidValue);
    return cudaCreateTextureObject(surface, resource, &how, nullptr);
}
cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surface) { return cudaDestroyTextureObject(surface); }
