// The one call of the driver's that needs no driver, since it only packs its arguments.

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address, const cuuint64_t *sizes,
                                const cuuint64_t *strides, const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill fill) {
    constexpr cuuint32_t MAX_RANK = 5;
    if (!map || !rank || rank > MAX_RANK || !sizes || !box || !steps || (rank > 1 && !strides)) return CUDA_ERROR_INVALID_VALUE;
    if (interleave || swizzle > CU_TENSOR_MAP_SWIZZLE_128B) return CUresult(__lanewiseLacks("interleaved and atomically swizzled tensor maps"));
    using Words = std::vector<uint64_t>;
    std::string bytes = Call("tensor-map", address, type, Words(sizes, sizes + rank), Words(strides, strides + rank - 1),
                             Words(box, box + rank), Words(steps, steps + rank), swizzle ? 16 << swizzle : 0, fill).text();
    memcpy(map, bytes.data(), bytes.size());
    return bytes.empty() ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long, cudaDriverEntryPointQueryResult *result) {
    bool is_known = name && !strcmp(name, "cuTensorMapEncodeTiled");
    if (result) *result = is_known ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return is_known ? give(function, (void *)cuTensorMapEncodeTiled) : __lanewiseLacks(name ?: "that call of the driver's");
}

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned, unsigned long long flags,
                                             cudaDriverEntryPointQueryResult *result) {
    return cudaGetDriverEntryPoint(name, function, flags, result);
}
#endif
