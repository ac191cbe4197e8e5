// Stands for the CUDA runtime, the driver, NVRTC and CUPTI under examples/programs/heat.cu, so that the hook and the search
// for a kernel's source can be tested with no GPU. A kernel only writes its number. Launch number FAULT, if that is set, faults, and
// launch HANG never ends. With LARGE set, allocations are too large to copy in passing.
// With ASIDE set, copies go to a stream that nothing orders.

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct { unsigned x, y, z; } Size;
typedef struct { void *function; Size grid, block; unsigned shared_bytes; void *stream, **arguments, **extra; } Launch;
typedef struct {
    int is_exit;
    const char *function;
    const void *parameters;
    const int *result;
    const char *symbol;
    void *context;
    uint32_t context_number;
    uint64_t *correlation;
} Call;

enum { ALLOCATE = 1, LAUNCH, COPY, COPY_ASIDE, N_CALLS };
static const char *NAMES[N_CALLS] = {0, "cuMemAlloc_v2", "cuLaunchKernel", "cuMemcpy", "cuMemcpyAsync"};
static const size_t PARAMETER_BYTES[] = {8, 8, 4};

static void (*hear)(void *, int, unsigned, const Call *);
static const char *kernel;
static float conductivity;
static Size grid, block;
static int status, n_launches;

static int setting(const char *name) { return getenv(name) ? atoi(getenv(name)) : -1; }

static int call(int which, const void *parameters) {
    uint64_t correlation;
    int before = status;
    Call it = {0, NAMES[which], parameters, &before, kernel, 0, 0, &correlation};
    hear(0, 1, which, &it);
    // So that each launch has memory of its own.
    if (which == LAUNCH) **(float **)((const Launch *)parameters)->arguments[1] = ++n_launches;
    if (n_launches && n_launches == setting("FAULT")) status = 700;
    if (n_launches == setting("HANG")) puts("hanging"), fflush(stdout), pause();
    it.is_exit = 1;
    hear(0, 1, which, &it);
    return before;
}

int cuptiSubscribe(void **subscriber, void *function, void *data) { return hear = function, 0; }
int cuptiGetCallbackName(int domain, unsigned which, const char **name) { return which < N_CALLS ? *name = NAMES[which], 0 : 1; }
int cuptiEnableCallback(void) { return 0; }

int nvrtcCreateProgram(void **program) { return *program = &kernel, 0; }
int nvrtcCompileProgram(void) { return 0; }

int cuCtxGetDevice(void) { return 0; }
int cuFuncGetModule(void) { return 0; }
int cuStreamIsCapturing(void) { return 0; }
int cuStreamQuery(void) { return status; }
int cuStreamSynchronize(void) { return status; }
int cuDeviceGetAttribute(int *value, int which) { return *value = which == 75 ? 9 : 0, 0; }
int cuStreamGetId(void) { return 0; }
int cuStreamGetFlags(void *stream, unsigned *flags) { return *flags = stream == &kernel, 0; }
int cuMemHostGetDevicePointer_v2(void **device, void *host) { return *device = host, 0; }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes) { return status ?: (memcpy(to, from, bytes), 0); }
int cuStreamWriteValue64_v2(void *stream, uint64_t *word, uint64_t value) { return status ?: (*word = value, 0); }
int cuFuncGetParamInfo(void *function, size_t at, size_t *offset, size_t *bytes) { return at < 3 ? *bytes = PARAMETER_BYTES[at], 0 : 1; }
int cuModuleGetGlobal_v2(void **address, size_t *bytes, void *module, const char *name) {
    return strcmp(name, "conductivity") ? 500 : (*address = &conductivity, *bytes = 4, 0);
}

void *__cudaRegisterFatBinary(void) {
    ((int (*)(void))dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW), "InitializeInjection"))();
    return &kernel;
}
void __cudaRegisterFunction(void *module, void *function, void *address, const char *name) { kernel = name; }
void __cudaRegisterVar(void) {}
void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void) {}
char __cudaInitModule(void) { return 1; }
int __cudaGetKernel(void) { return 0; }
int __cudaPushCallConfiguration(Size its_grid, Size its_block) { return grid = its_grid, block = its_block, 0; }
int __cudaPopCallConfiguration(void) { return 0; }

int __cudaLaunchKernel(void *function, Size unused_grid, Size unused_block, void **arguments) {
    return call(LAUNCH, &(Launch){&kernel, grid, block, 0, 0, arguments, 0});
}

int cudaMalloc(void **pointer, size_t bytes) {
    if (getenv("LARGE")) bytes = 32 << 20;
    return *pointer = calloc(bytes, 1), call(ALLOCATE, (void *[]){pointer, (void *)bytes});
}
int cudaMemcpy(void *to, void *from, size_t bytes) {
    return memcpy(to, from, bytes), call(getenv("ASIDE") ? COPY_ASIDE : COPY, (void *[]){to, from, (void *)bytes, &kernel});
}
int cudaMemcpyToSymbol(void *symbol, float *from) { return conductivity = *from, 0; }
