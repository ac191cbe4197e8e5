// What nvcc's generated code registers and launches, and the questions that programs ask about a kernel.

struct CUkern_st {
    uint64_t module;
    std::string name;
    size_t max_cluster_blocks = 8;
    // The rest is asked of lanewise at the first use.
    bool is_described = false;
    size_t shared_bytes, max_dynamic_shared_bytes, max_threads;
    std::vector<size_t> parameter_bytes;
};

namespace {

// lanewise looks for the kernel in every program that it built.
constexpr uint64_t ANY_MODULE = ~uint64_t(0);
constexpr int MULTIPROCESSORS = 4, MULTIPROCESSOR_THREADS = 2048, MULTIPROCESSOR_BLOCKS = 32;
constexpr size_t MULTIPROCESSOR_SHARED_BYTES = 228 << 10, MAX_SHARED_BYTES = 227 << 10, USUAL_SHARED_BYTES = 48 << 10;

using Kernels = std::map<const void *, cudaKernel_t>;

struct Configuration {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
    dim3 cluster = {0, 0, 0};
    bool is_cooperative = false;
};
// A launch's arguments may themselves launch.
constexpr int MAX_NESTING = 64;
thread_local Configuration configurations[MAX_NESTING];
thread_local int n_configurations;

struct FatBinaryWrapper {
    int magic, version;
    const struct {
        uint32_t magic;
        uint16_t version, header_bytes;
        uint64_t bytes;
    } *binary;
};

bool describe(cudaKernel_t kernel) {
    if (kernel->is_described) return true;
    Call call("describe", kernel->module, kernel->name);
    if (!call.word()) return false;
    kernel->shared_bytes = call.word();
    // Until the program asks for more, static and dynamic shared memory have this much between them.
    kernel->max_dynamic_shared_bytes = USUAL_SHARED_BYTES - std::min(kernel->shared_bytes, USUAL_SHARED_BYTES);
    kernel->max_threads = call.word();
    kernel->parameter_bytes.resize(call.word());
    for (size_t &bytes : kernel->parameter_bytes) bytes = call.word();
    return kernel->is_described = true;
}

template <class Use> cudaError_t with_kernel(const void *function, Use use) {
    return guarded([&] {
        auto found = the<Kernels>().find(function);
        return found != the<Kernels>().end() && describe(found->second) ? use(found->second) : cudaErrorInvalidDeviceFunction;
    });
}

int blocks_per_multiprocessor(cudaKernel_t kernel, int threads, size_t shared_bytes) {
    if (size_t(threads) > kernel->max_threads) return 0;
    // The driver keeps 1 KiB of shared memory in each block.
    int by_memory = MULTIPROCESSOR_SHARED_BYTES / (kernel->shared_bytes + shared_bytes + 1024);
    return std::min({MULTIPROCESSOR_BLOCKS, MULTIPROCESSOR_THREADS / 32 / ((threads + 31) / 32), by_memory});
}

cudaError_t prepare(cudaKernel_t kernel, Configuration shape, const void *const *pointers, Work &work) {
    dim3 grid = shape.grid, block = shape.block;
    uint64_t threads = uint64_t(block.x) * block.y * block.z;
    bool fits = threads && threads <= kernel->max_threads && block.x <= 1024 && block.y <= 1024 && block.z <= 64
        && grid.x && grid.y && grid.z && grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535
        && shape.shared_bytes <= kernel->max_dynamic_shared_bytes;
    if (!fits) {
        Call("misfit", kernel->name, grid, block, shape.shared_bytes);
        return cudaErrorInvalidValue;
    }
    dim3 cluster = shape.cluster;
    if (uint64_t blocks = uint64_t(cluster.x) * cluster.y * cluster.z) {
        bool divides = grid.x % cluster.x == 0 && grid.y % cluster.y == 0 && grid.z % cluster.z == 0;
        if (!divides || blocks > kernel->max_cluster_blocks) return cudaErrorInvalidClusterSize;
    }
    // All the blocks of a cooperative launch must be on the device at once.
    uint64_t room = uint64_t(blocks_per_multiprocessor(kernel, threads, shape.shared_bytes)) * MULTIPROCESSORS;
    if (shape.is_cooperative && uint64_t(grid.x) * grid.y * grid.z > room) return cudaErrorCooperativeLaunchTooLarge;
    std::vector<std::string> arguments;
    for (size_t bytes : kernel->parameter_bytes) arguments.emplace_back((const char *)*pointers++, bytes);
    work = [=] {
        uint64_t stream = work_stream;
        for (auto &texture : the<PackedTextures>()) work_in(NO_STREAM), texture.second.refresh();
        work_in(stream);
        auto &limits = the<Settings>().limits;
        Call call("launch", kernel->module, kernel->name, grid, block, shape.cluster, shape.shared_bytes, shape.is_cooperative,
                  limits[cudaLimitMallocHeapSize], limits[cudaLimitStackSize], arguments);
        the<Context>().unnoticed = call.status();
        the<Context>().unprinted += call.text();
        return cudaSuccess;
    };
    return cudaSuccess;
}

cudaError_t launch(cudaKernel_t kernel, Configuration shape, const void *const *pointers) {
    Work work;
    return prepare(kernel, shape, pointers, work) ?: enqueue(shape.stream, work);
}

__attribute__((destructor)) void print_at_exit() { synchronize(); }

}  // namespace

extern "C" {

void **__cudaRegisterFatBinary(FatBinaryWrapper *wrapper) {
    std::string bytes((const char *)wrapper->binary, wrapper->binary->header_bytes + wrapper->binary->bytes);
    return new void *((void *)Call("module", bytes).word());
}
void __lanewiseRegisterLinked(void (*register_contents)(void **), FatBinaryWrapper *wrapper) {
    register_contents(__cudaRegisterFatBinary(wrapper));
}
void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
char __cudaInitModule(void **) { return 1; }

void __cudaRegisterFunction(void **module, const char *function, char *, const char *name, int, uint3 *, uint3 *, dim3 *,
                            dim3 *, int *) {
    Turn turn;
    cudaKernel_t kernel = new CUkern_st{uint64_t(*module), name};
    the<Kernels>().insert({{function, kernel}, {kernel, kernel}});
}

void __cudaRegisterVar(void **module, char *symbol, char *, const char *name, int, size_t bytes, int, int) {
    Turn turn;
    if (char *address = (char *)Call("variable", *module, std::string(name)).word()) the<Symbols>()[symbol] = {address, bytes};
}

void __cudaRegisterManagedVar(void **module, void **pointer, char *, const char *name, int, size_t bytes, int, int) {
    Turn turn;
    *pointer = (void *)Call("variable", *module, std::string(name)).word();
    if (!Call("manage", *pointer).word()) *pointer = nullptr;
    the<Symbols>()[*pointer] = {(char *)*pointer, bytes};
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
    if (n_configurations == MAX_NESTING) return noted(cudaErrorInvalidConfiguration);
    configurations[n_configurations++] = {grid, block, shared_bytes, stream};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, cudaStream_t *stream) {
    if (!n_configurations) return noted(cudaErrorMissingConfiguration);
    Configuration last = configurations[--n_configurations];
    *grid = last.grid, *block = last.block, *shared_bytes = last.shared_bytes, *stream = last.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *function) { return give(kernel, function); }

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes, cudaStream_t stream) {
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

// C++ AMP's launch, which waits.
int __lanewiseLaunch(const char *name, const unsigned grid[3], const unsigned block[3], const void *const *arguments) {
    return guarded([&] {
        CUkern_st &kernel = the<std::map<std::string, CUkern_st>>().insert({name, {ANY_MODULE, name}}).first->second;
        if (!describe(&kernel)) return cudaErrorInvalidDeviceFunction;
        Configuration shape = {{grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}, 0, nullptr};
        return launch(&kernel, shape, arguments) ?: synchronize_device();
    });
}

}  // extern "C"

cudaError_t cudaGetKernel(cudaKernel_t *result, const void *function) {
    return with_kernel(function, [&](cudaKernel_t kernel) { return give(result, kernel); });
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared_bytes, cudaStream_t stream) {
    return with_kernel(function, [&](cudaKernel_t kernel) { return launch(kernel, {grid, block, shared_bytes, stream}, arguments); });
}

cudaError_t cudaLaunchCooperativeKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                                        cudaStream_t stream) {
    Configuration shape = {grid, block, shared_bytes, stream};
    shape.is_cooperative = true;
    return with_kernel(function, [&](cudaKernel_t kernel) { return launch(kernel, shape, arguments); });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *how, const void *function, void **arguments) {
    Configuration shape = {how->gridDim, how->blockDim, how->dynamicSmemBytes, how->stream};
    for (const cudaLaunchAttribute *attribute = how->attrs; attribute != how->attrs + how->numAttrs; ++attribute) {
        auto cluster = attribute->val.clusterDim;
        if (attribute->id == cudaLaunchAttributeCooperative) shape.is_cooperative = attribute->val.cooperative;
        if (attribute->id == cudaLaunchAttributeClusterDimension) shape.cluster = {cluster.x, cluster.y, cluster.z};
    }
    return with_kernel(function, [&](cudaKernel_t kernel) { return launch(kernel, shape, arguments); });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *result, const void *function) {
    return with_kernel(function, [&](cudaKernel_t kernel) {
        cudaFuncAttributes attributes = {};
        attributes.sharedSizeBytes = kernel->shared_bytes;
        attributes.maxThreadsPerBlock = kernel->max_threads;
        attributes.maxDynamicSharedSizeBytes = kernel->max_dynamic_shared_bytes;
        attributes.numRegs = 32;
        attributes.ptxVersion = attributes.binaryVersion = Call("architecture").word();
        return give(result, attributes);
    });
}

cudaError_t cudaFuncSetAttribute(const void *function, cudaFuncAttribute attribute, int value) {
    return with_kernel(function, [&](cudaKernel_t kernel) {
        if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) return give(&kernel->max_cluster_blocks, value ? 16 : 8);
        if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
        if (value < 0 || value + kernel->shared_bytes > MAX_SHARED_BYTES) return cudaErrorInvalidValue;
        return give(&kernel->max_dynamic_shared_bytes, value);
    });
}

cudaError_t cudaFuncGetName(const char **name, const void *function) {
    return with_kernel(function, [&](cudaKernel_t kernel) { return give(name, kernel->name.c_str()); });
}

cudaError_t cudaFuncSetCacheConfig(const void *, cudaFuncCache) { return nothing_to_do(); }
cudaError_t cudaFuncSetSharedMemConfig(const void *, cudaSharedMemConfig) { return nothing_to_do(); }

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *function, int threads,
                                                                   size_t shared_bytes, unsigned) {
    return with_kernel(function, [&](cudaKernel_t kernel) {
        return threads <= 0 ? cudaErrorInvalidValue : give(blocks, blocks_per_multiprocessor(kernel, threads, shared_bytes));
    });
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function, int threads, size_t shared_bytes) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared_bytes, 0);
}
