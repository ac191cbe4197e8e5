// Allocations, copies and symbols. lanewise checks every range, and reads or writes the host's side by order.

struct cudaArray {
    char *pixels;
    cudaChannelFormatDesc format;
    cudaExtent size;
    unsigned flags;

    size_t pixel_bytes() const { return (format.x + format.y + format.z + format.w) / 8; }
    size_t pitch() const { return size.width * pixel_bytes(); }
    size_t rows() const { return std::max<size_t>(size.height, 1); }
    char *at(size_t x_bytes, size_t y) const { return pixels + y * pitch() + x_bytes; }
};

namespace {

// As `Home` in `runtime/memory.rs` numbers them.
enum Home { NOWHERE, DEVICE, PINNED, MANAGED, REGISTERED };
constexpr size_t PITCH_ALIGNMENT = 512, MEMORY_BYTES = size_t(16) << 30;

struct Symbol {
    char *address;
    size_t bytes;
};
using Symbols = std::map<const void *, Symbol>;

cudaError_t allocate(void **pointer, size_t bytes, Home home) {
    return guarded([&] {
        if (!pointer || !bytes) return give(pointer, nullptr);
        uint64_t address = bytes > MEMORY_BYTES ? 0 : Call("allocate", bytes, home).word();
        return address ? give(pointer, address) : cudaErrorMemoryAllocation;
    });
}

cudaError_t release(void *pointer, Home home, std::string call) {
    // On a GPU these calls wait for all work.
    note("device done");
    return blocking([&] { return pointer ? Call("free", pointer, home, call).status() : cudaSuccess; });
}

Work copying(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows, cudaMemcpyKind kind) {
    return [=] {
        if (unsigned(kind) > cudaMemcpyDefault) return cudaErrorInvalidMemcpyDirection;
        if (!width || !rows) return cudaSuccess;
        if (width > to_pitch || width > from_pitch) return cudaErrorInvalidPitchValue;
        return Call("copy", to, to_pitch, from, from_pitch, width, rows, kind).status();
    };
}

Work copying(const cudaMemcpy3DParms &copy) {
    return [=] {
        auto pitched = [](cudaArray_t array, cudaPitchedPtr otherwise) {
            return array ? cudaPitchedPtr{array->pixels, array->pitch(), array->size.width, array->rows()} : otherwise;
        };
        // Where an array takes part, widths count its pixels.
        auto unit = [](cudaArray_t array) { return array ? array->pixel_bytes() : 1; };
        auto slice = [&](cudaArray_t array, cudaPitchedPtr side, cudaPos at, size_t z) {
            return (char *)side.ptr + ((at.z + z) * side.ysize + at.y) * side.pitch + at.x * unit(array);
        };
        cudaPitchedPtr to = pitched(copy.dstArray, copy.dstPtr), from = pitched(copy.srcArray, copy.srcPtr);
        size_t width = copy.extent.width * unit(copy.dstArray ? copy.dstArray : copy.srcArray);
        cudaError_t status = cudaSuccess;
        for (size_t z = 0; z < copy.extent.depth && !status; ++z) {
            char *into = slice(copy.dstArray, to, copy.dstPos, z), *source = slice(copy.srcArray, from, copy.srcPos, z);
            status = copying(into, to.pitch, source, from.pitch, width, copy.extent.height, copy.kind)();
        }
        return status;
    };
}

Work filling(void *to, size_t pitch, int value, size_t width, size_t rows) {
    return [=] {
        if (!width || !rows) return cudaSuccess;
        return width > pitch ? cudaErrorInvalidValue : Call("fill", to, pitch, value, width, rows).status();
    };
}

template <class Use> cudaError_t with_symbol(const void *symbol, size_t offset, size_t bytes, Use use) {
    return guarded([&] {
        auto found = the<Symbols>().find(symbol);
        if (found == the<Symbols>().end()) return cudaErrorInvalidSymbol;
        Symbol whole = found->second;
        if (offset > whole.bytes || bytes > whole.bytes - offset) return cudaErrorInvalidValue;
        return use(Symbol{whole.address + offset, whole.bytes});
    });
}

}  // namespace

cudaError_t cudaMalloc(void **pointer, size_t bytes) { return allocate(pointer, bytes, DEVICE); }
cudaError_t cudaMallocAsync(void **pointer, size_t bytes, cudaStream_t) { return allocate(pointer, bytes, DEVICE); }
cudaError_t cudaMallocManaged(void **pointer, size_t bytes, unsigned) { return allocate(pointer, bytes, MANAGED); }
cudaError_t cudaMallocHost(void **pointer, size_t bytes) { return allocate(pointer, bytes, PINNED); }
cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned) { return allocate(pointer, bytes, PINNED); }

// A pool keeps nothing: it only remembers its attributes.
struct CUmemPoolHandle_st : std::map<cudaMemPoolAttr, uint64_t> {};

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int) { return give(pool, &the<CUmemPoolHandle_st>()); }
cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *pool, int device) { return cudaDeviceGetDefaultMemPool(pool, device); }
cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *) { return give(pool, new CUmemPoolHandle_st); }
cudaError_t cudaMemPoolDestroy(cudaMemPool_t) { return nothing_to_do(); }
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, size_t) { return nothing_to_do(); }
cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t bytes, cudaMemPool_t, cudaStream_t) { return cudaMalloc(pointer, bytes); }

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void *value) {
    return guarded([&] { return give(&(*pool)[attribute], attribute < cudaMemPoolAttrReleaseThreshold ? *(int *)value : *(uint64_t *)value); });
}
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void *value) {
    if (attribute > cudaMemPoolAttrReleaseThreshold) return __lanewiseLacks("the statistics of memory pools");
    return guarded([&] {
        if (attribute == cudaMemPoolAttrReleaseThreshold) return give((uint64_t *)value, (*pool)[attribute]);
        return give((int *)value, pool->insert({attribute, 1}).first->second);
    });
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t rows) {
    size_t padded = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT, bytes;
    if (padded < width || __builtin_mul_overflow(padded, rows, &bytes)) return noted(cudaErrorMemoryAllocation);
    return give(pitch, padded) ?: allocate(pointer, bytes, DEVICE);
}

cudaError_t cudaMalloc3D(cudaPitchedPtr *pitched, cudaExtent size) {
    return give(pitched, cudaPitchedPtr{nullptr, 0, size.width, size.height})
        ?: cudaMallocPitch(&pitched->ptr, &pitched->pitch, size.width, size.height * size.depth);
}

cudaError_t cudaFree(void *pointer) { return release(pointer, DEVICE, __func__); }
cudaError_t cudaFreeHost(void *pointer) { return release(pointer, PINNED, __func__); }
cudaError_t cudaHostUnregister(void *pointer) { return release(pointer, REGISTERED, __func__); }

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) {
    // A graph may run again, and keeps the memory that it was captured with.
    return with_stream(stream, [&] {
        if (graph_of(stream) || !pointer) return cudaSuccess;
        return enqueue(stream, [=] { return Call("free", pointer, DEVICE, std::string("cudaFreeAsync")).status(); });
    });
}

cudaError_t cudaHostRegister(void *pointer, size_t bytes, unsigned) {
    return guarded([&] { return pointer && bytes ? Call("register", pointer, bytes).status() : cudaErrorInvalidValue; });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer) {
    return guarded([&] {
        Home home = Home(Call("locate", pointer).word());
        cudaPointerAttributes found = {};
        found.type = cudaMemoryType((int[]){cudaMemoryTypeUnregistered, cudaMemoryTypeDevice, cudaMemoryTypeHost,
                                            cudaMemoryTypeManaged, cudaMemoryTypeHost}[home]);
        found.device = home == NOWHERE ? cudaInvalidDeviceId : 0;
        found.devicePointer = home == NOWHERE ? nullptr : const_cast<void *>(pointer);
        found.hostPointer = home == DEVICE ? nullptr : const_cast<void *>(pointer);
        return give(attributes, found);
    });
}

cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned) {
    return guarded([&] { return Call("locate", host).word() > DEVICE ? give(device, host) : cudaErrorInvalidValue; });
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    size_t used = std::min<size_t>(Call("used").word(), MEMORY_BYTES);
    return give(free, MEMORY_BYTES - used) ?: give(total, MEMORY_BYTES);
}

#if CUDART_VERSION >= 13000
cudaError_t cudaMemPrefetchAsync(const void *, size_t, cudaMemLocation, unsigned, cudaStream_t) { return nothing_to_do(); }
cudaError_t cudaMemAdvise(const void *, size_t, cudaMemoryAdvise, cudaMemLocation) { return nothing_to_do(); }
#else
cudaError_t cudaMemPrefetchAsync(const void *, size_t, int, cudaStream_t) { return nothing_to_do(); }
cudaError_t cudaMemAdvise(const void *, size_t, cudaMemoryAdvise, int) { return nothing_to_do(); }
#endif

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows,
                         cudaMemcpyKind kind) {
    return blocking(copying(to, to_pitch, from, from_pitch, width, rows, kind));
}
cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows,
                              cudaMemcpyKind kind, cudaStream_t stream) {
    return enqueue(stream, copying(to, to_pitch, from, from_pitch, width, rows, kind));
}
cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
    return cudaMemcpy2D(to, bytes, from, bytes, bytes, 1, kind);
}
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
    return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}
cudaError_t cudaMemcpyPeer(void *to, int, const void *from, int, size_t bytes) {
    return cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToDevice);
}
cudaError_t cudaMemcpyPeerAsync(void *to, int, const void *from, int, size_t bytes, cudaStream_t stream) {
    return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}
cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms *copy) { return blocking(copying(*copy)); }
cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *copy, cudaStream_t stream) { return enqueue(stream, copying(*copy)); }

cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t rows, cudaStream_t stream) {
    return enqueue(stream, filling(to, pitch, value, width, rows));
}
cudaError_t cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t rows) {
    return cudaMemset2DAsync(to, pitch, value, width, rows, nullptr);
}
cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream) {
    return cudaMemset2DAsync(to, bytes, value, bytes, 1, stream);
}
cudaError_t cudaMemset(void *to, int value, size_t bytes) { return cudaMemsetAsync(to, value, bytes, nullptr); }

cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent size, cudaStream_t stream) {
    cudaError_t status = cudaSuccess;
    for (size_t z = 0; z < size.depth && !status; ++z) {
        status = cudaMemset2DAsync((char *)to.ptr + z * to.ysize * to.pitch, to.pitch, value, size.width, size.height, stream);
    }
    return status;
}
cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent size) { return cudaMemset3DAsync(to, value, size, nullptr); }

cudaError_t cudaGetSymbolAddress(void **address, const void *symbol) {
    return with_symbol(symbol, 0, 0, [&](Symbol found) { return give(address, found.address); });
}
cudaError_t cudaGetSymbolSize(size_t *bytes, const void *symbol) {
    return with_symbol(symbol, 0, 0, [&](Symbol found) { return give(bytes, found.bytes); });
}
cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t bytes, size_t offset, cudaMemcpyKind kind) {
    return with_symbol(symbol, offset, bytes, [&](Symbol to) { return cudaMemcpy(to.address, from, bytes, kind); });
}
cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t bytes, size_t offset, cudaMemcpyKind kind) {
    return with_symbol(symbol, offset, bytes, [&](Symbol from) { return cudaMemcpy(to, from.address, bytes, kind); });
}
cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t bytes, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
    return with_symbol(symbol, offset, bytes, [&](Symbol to) { return cudaMemcpyAsync(to.address, from, bytes, kind, stream); });
}
cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t bytes, size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
    return with_symbol(symbol, offset, bytes, [&](Symbol from) { return cudaMemcpyAsync(to, from.address, bytes, kind, stream); });
}
