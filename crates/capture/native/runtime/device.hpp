// The one device that a program sees. It has an H100's limits and few multiprocessors, so that grids sized to the
// device stay quick to simulate.

namespace {

cudaDeviceProp properties() {
    cudaDeviceProp it = {};
    strcpy(it.name, "lanewise");
    int architecture = Call("architecture").word();
    it.major = architecture / 10, it.minor = architecture % 10;
    it.totalGlobalMem = MEMORY_BYTES, it.totalConstMem = 64 << 10, it.memPitch = INT32_MAX;
    it.sharedMemPerBlock = 48 << 10, it.sharedMemPerBlockOptin = MAX_SHARED_BYTES;
    it.sharedMemPerMultiprocessor = MULTIPROCESSOR_SHARED_BYTES, it.reservedSharedMemPerBlock = 1024;
    it.regsPerBlock = it.regsPerMultiprocessor = 64 << 10;
    it.warpSize = 32, it.multiProcessorCount = MULTIPROCESSORS;
    it.maxThreadsPerMultiProcessor = MULTIPROCESSOR_THREADS, it.maxBlocksPerMultiProcessor = MULTIPROCESSOR_BLOCKS;
    it.maxThreadsPerBlock = it.maxThreadsDim[0] = it.maxThreadsDim[1] = 1024, it.maxThreadsDim[2] = 64;
    it.maxGridSize[0] = INT32_MAX, it.maxGridSize[1] = it.maxGridSize[2] = 65535;
    it.textureAlignment = PITCH_ALIGNMENT, it.texturePitchAlignment = 32;
    it.maxTexture1D = it.maxTexture2D[0] = 128 << 10, it.maxTexture2D[1] = 64 << 10;
    std::fill_n(it.maxTexture3D, 3, 16 << 10);
    it.memoryBusWidth = 5120, it.l2CacheSize = 50 << 20, it.asyncEngineCount = 2;
    it.canMapHostMemory = it.concurrentKernels = it.unifiedAddressing = it.managedMemory = it.concurrentManagedAccess = 1;
    it.streamPrioritiesSupported = it.globalL1CacheSupported = it.localL1CacheSupported = it.memoryPoolsSupported = 1;
    it.hostRegisterSupported = it.canUseHostPointerForRegisteredMem = it.cooperativeLaunch = 1;
    it.clusterLaunch = it.major >= 9;
    return it;
}

// Zero stands for a feature that is absent.
size_t attribute_of(const cudaDeviceProp &it, cudaDeviceAttr attribute) {
    switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return it.major;
    case cudaDevAttrComputeCapabilityMinor: return it.minor;
    case cudaDevAttrMaxThreadsPerBlock: return it.maxThreadsPerBlock;
    case cudaDevAttrMaxBlockDimX ... cudaDevAttrMaxBlockDimZ: return it.maxThreadsDim[attribute - cudaDevAttrMaxBlockDimX];
    case cudaDevAttrMaxGridDimX ... cudaDevAttrMaxGridDimZ: return it.maxGridSize[attribute - cudaDevAttrMaxGridDimX];
    case cudaDevAttrMaxSharedMemoryPerBlock: return it.sharedMemPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return it.sharedMemPerBlockOptin;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return it.sharedMemPerMultiprocessor;
    case cudaDevAttrReservedSharedMemoryPerBlock: return it.reservedSharedMemPerBlock;
    case cudaDevAttrTotalConstantMemory: return it.totalConstMem;
    case cudaDevAttrWarpSize: return it.warpSize;
    case cudaDevAttrMaxPitch: return it.memPitch;
    case cudaDevAttrMaxRegistersPerBlock: return it.regsPerBlock;
    case cudaDevAttrMaxRegistersPerMultiprocessor: return it.regsPerMultiprocessor;
    case cudaDevAttrMultiProcessorCount: return it.multiProcessorCount;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return it.maxThreadsPerMultiProcessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return it.maxBlocksPerMultiProcessor;
    case cudaDevAttrTextureAlignment: return it.textureAlignment;
    case cudaDevAttrTexturePitchAlignment: return it.texturePitchAlignment;
    case cudaDevAttrMaxTexture1DWidth: return it.maxTexture1D;
    case cudaDevAttrMaxTexture2DWidth: return it.maxTexture2D[0];
    case cudaDevAttrMaxTexture2DHeight: return it.maxTexture2D[1];
    case cudaDevAttrMaxTexture3DWidth ... cudaDevAttrMaxTexture3DDepth: return it.maxTexture3D[attribute - cudaDevAttrMaxTexture3DWidth];
    case cudaDevAttrGlobalMemoryBusWidth: return it.memoryBusWidth;
    case cudaDevAttrL2CacheSize: return it.l2CacheSize;
    case cudaDevAttrAsyncEngineCount: return it.asyncEngineCount;
    case cudaDevAttrClusterLaunch: return it.clusterLaunch;
    case cudaDevAttrClockRate:
    case cudaDevAttrMemoryClockRate: return 1'000'000;
    case cudaDevAttrGpuOverlap:
    case cudaDevAttrCanMapHostMemory:
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrUnifiedAddressing:
    case cudaDevAttrManagedMemory:
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrStreamPrioritiesSupported:
    case cudaDevAttrGlobalL1CacheSupported:
    case cudaDevAttrLocalL1CacheSupported:
    case cudaDevAttrMemoryPoolsSupported:
    case cudaDevAttrHostRegisterSupported:
    case cudaDevAttrCanUseHostPointerForRegisteredMem:
    case cudaDevAttrCooperativeLaunch: return 1;
    default: return 0;
    }
}

}  // namespace

cudaError_t cudaGetDeviceCount(int *count) { return give(count, 1); }
cudaError_t cudaGetDevice(int *device) { return give(device, 0); }
cudaError_t cudaChooseDevice(int *device, const cudaDeviceProp *) { return give(device, 0); }
cudaError_t cudaSetDevice(int device) { return noted(device ? cudaErrorInvalidDevice : cudaSuccess); }
cudaError_t cudaInitDevice(int device, unsigned, unsigned) { return cudaSetDevice(device); }
cudaError_t cudaDriverGetVersion(int *version) { return give(version, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int *version) { return give(version, CUDART_VERSION); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *result, int device) {
    return cudaSetDevice(device) ?: give(result, properties());
}
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
    return cudaSetDevice(device) ?: give(value, attribute_of(properties(), attribute));
}
cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) { return cudaSetDevice(device | peer) ?: give(can, 0); }
cudaError_t cudaDeviceGetPCIBusId(char *text, int room, int device) {
    return cudaSetDevice(device) ?: (snprintf(text, std::max(room, 0), "0000:00:00.0"), cudaSuccess);
}
cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    if (least) *least = 0;
    if (greatest) *greatest = -5;
    return cudaSuccess;
}

cudaError_t cudaSetDeviceFlags(unsigned flags) { return give(&the<Settings>().flags, flags); }
cudaError_t cudaGetDeviceFlags(unsigned *flags) { return give(flags, the<Settings>().flags); }
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache cache) { return give(&the<Settings>().cache, cache); }
cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache *cache) { return give(cache, the<Settings>().cache); }
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return nothing_to_do(); }
cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig *banks) { return give(banks, cudaSharedMemBankSizeFourByte); }
cudaError_t cudaCtxResetPersistingL2Cache() { return nothing_to_do(); }
cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
    return guarded([&] { return give(&the<Settings>().limits[limit], value); });
}
cudaError_t cudaDeviceGetLimit(size_t *value, cudaLimit limit) {
    return guarded([&] { return give(value, the<Settings>().limits[limit]); });
}

cudaError_t cudaDeviceSynchronize() { return refuse_during_capture() ?: synchronize_device(); }

cudaError_t cudaDeviceReset() {
    Turn turn;
    synchronize_device();
    Call("reset");
    the<Context>() = {};
    the<PackedTextures>().clear();
    return last_error = cudaSuccess;
}

extern "C" cudaError_t cudaProfilerStart() { return cudaSuccess; }
extern "C" cudaError_t cudaProfilerStop() { return cudaSuccess; }
