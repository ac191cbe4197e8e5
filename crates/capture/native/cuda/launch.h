// Offers a launch to lanewise, and carries out its orders while the launching thread waits.

#pragma once

#include <execinfo.h>
#include <link.h>

#include "board.h"
#include "copier.h"
#include "heap.h"
#include "objects.h"

enum { MAX_FRAMES = 32, STAGING_BYTES = 4 << 20, MAX_ARGUMENT_BYTES = 32 << 10 };

// It has its own copy of the arguments, since a graph's node outlives the call that gave them.
typedef struct {
    CUfunction function;
    char *name;
    unsigned grid[3], block[3], shared_bytes, cluster[3], is_cooperative;
    size_t n_arguments, *sizes;
    // One after another, with no padding.
    char *arguments;
} Launch;

typedef struct {
    uint64_t mark, is_awaited, is_last, kernel, step;
} Answer;

// What this thread is offering.
static __thread struct {
    const Launch *launch;
    Lane lane;
    int has_copy;
    // For a graph's node: while this is not zero, the graph is held and memory is as the node will find it.
    const volatile int *is_held;
    // For one that has run: memory as it found it.
    const Copier *copied;
} current;

// The runtime launches kernels that belong to no context yet.
static CUfunction loaded(CUfunction function) {
    CUmodule module;
    if (!DRIVER(cuFuncGetModule)(&module, function)) return function;
    CUfunction found;
    return DRIVER(cuKernelGetFunction)(&found, (CUkernel)function) ? function : found;
}

// The driver's own name for it. `said` is CUPTI's, which is not always a string. The caller frees it.
static char *name_of_kernel(CUfunction function, const char *said) {
    const char *name = NULL;
    if (DRIVER(cuFuncGetName)(&name, function) && DRIVER(cuKernelGetName)(&name, (CUkernel)function)) name = said;
    char *copy = read_text_safely(name);
    if (copy && *copy) return copy;
    return free(copy), strdup("a kernel with no name");
}

// Arguments that cannot be read are left out, and then the launch fits no kernel.
static void take_arguments(Launch *launch, void **pointers, void **extra) {
    char *packed = NULL;
    for (void *option[2]; extra && read_safely(option, extra, sizeof option) && option[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (option[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) packed = option[1];
    }
    CUfunction function = loaded(launch->function);
    size_t offset, bytes, total = 0;
    while (!DRIVER(cuFuncGetParamInfo)(function, launch->n_arguments, &offset, &bytes) && total + bytes <= MAX_ARGUMENT_BYTES) {
        void *argument = packed + offset;
        if (!packed && !read_safely(&argument, pointers + launch->n_arguments, sizeof argument)) return;
        launch->arguments = realloc(launch->arguments, total + bytes + 1);
        if (read_safely(launch->arguments + total, argument, bytes) != bytes) return;
        launch->sizes = realloc(launch->sizes, (launch->n_arguments + 1) * sizeof *launch->sizes);
        launch->sizes[launch->n_arguments++] = bytes;
        total += bytes;
    }
}

static void take_attribute(Launch *launch, CUlaunchAttributeID which, const CUlaunchAttributeValue *value) {
    if (which == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) launch->is_cooperative = value->cooperative != 0;
    if (which == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) memcpy(launch->cluster, &value->clusterDim, sizeof launch->cluster);
}

static void forget(Launch *launch) {
    free(launch->name), free(launch->sizes), free(launch->arguments);
    *launch = (Launch){0};
}

// The files of the code on the stack, innermost first. The kernel's own is among the first few.
static void put_callers(void) {
    void *frames[MAX_FRAMES];
    int n_frames = backtrace(frames, MAX_FRAMES);
    put_word(n_frames);
    for (int at = 0; at < n_frames; ++at) {
        Dl_info info;
        struct link_map *map = NULL;
        dladdr1(frames[at], &info, (void **)&map, RTLD_DL_LINKMAP);
        char *path = !map ? NULL : realpath(*map->l_name ? map->l_name : "/proc/self/exe", NULL);
        put_text(path);
        free(path);
    }
}

static char staging[STAGING_BYTES] __attribute__((aligned(4096)));

static CUresult unless_let_go(CUresult status) { return current.is_held && !*current.is_held ? CUDA_ERROR_TIMEOUT : status; }

static CUresult stage(CUdeviceptr from, size_t bytes) {
    if (current.copied) return read_copy(current.copied, staging, from, bytes);
    CUstream stream = current.lane.stream;
    const Heap *heap = heap_holding(from, bytes);
    CUresult status = heap ? copy_from_heap(heap, stream, pin(staging, sizeof staging), from, bytes) : copy_on(stream, staging, from, bytes);
    // Some devices read the host's ordinary memory, of which the driver knows nothing.
    if (status == CUDA_ERROR_INVALID_VALUE && read_safely(staging, (const void *)from, bytes) == bytes) return CUDA_SUCCESS;
    return status ?: wait_for(stream);
}

// Piece by piece, each with a status and the time that it took. The first is copied twice, since a cold copy is slow.
static void put_memory(CUdeviceptr address, size_t bytes) {
    pin(staging, sizeof staging);
    CUresult status = CUDA_SUCCESS;
    for (size_t done = 0, piece; done < bytes && !status; done += piece) {
        piece = bytes - done < sizeof staging ? bytes - done : sizeof staging;
        uint64_t start = 0;
        for (int copies = done ? 1 : 2; copies && !status; --copies) {
            start = nanoseconds();
            status = unless_let_go(stage(address + done, piece));
        }
        put_word(status), put_word(nanoseconds() - start), put_bytes(staging, status ? 0 : piece);
    }
}

// Where a device reads the host's ordinary memory, all that is known of an allocation is the mapping that it is in.
static void find_mapping(uint64_t address, CUdeviceptr *start, size_t *bytes) {
    FILE *mappings = fopen("/proc/self/maps", "re");
    if (!mappings) return;
    unsigned long first, end;
    char reading;
    while (fscanf(mappings, "%lx-%lx %c%*[^\n]", &first, &end, &reading) == 3) {
        if (first <= address && address < end && reading == 'r') *start = first, *bytes = end - first;
    }
    fclose(mappings);
}

static void put_allocation(uint64_t address, int is_surely_pointer) {
    CUdeviceptr start = 0;
    size_t bytes = 0;
    if (DRIVER(cuMemGetAddressRange)(&start, &bytes, address)) start = bytes = 0;
    if (!bytes && is_surely_pointer && attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)) find_mapping(address, &start, &bytes);
    put_word(start), put_word(bytes);
}

static void put_variable(const char *name) {
    CUmodule module;
    CUdeviceptr address = 0;
    size_t bytes = 0;
    if (!DRIVER(cuFuncGetModule)(&module, loaded(current.launch->function))) DRIVER(cuModuleGetGlobal)(&address, &bytes, module, name);
    put_word(address), put_word(bytes);
}

// What lanewise expects a node's launch to reach.
static __thread Piece foreseen[MAX_PIECES];
static __thread size_t n_foreseen;

static void take_foreseen(void) {
    for (uint64_t count = get_word(); count; --count) {
        Piece piece = {get_word()};
        piece.bytes = get_word();
        if (piece.bytes && n_foreseen < MAX_PIECES) foreseen[n_foreseen++] = piece;
    }
}

static void link_obey(const char *order) {
    if (!strcmp(order, "callers")) {
        put_word(10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
        put_callers();
    } else if (!strcmp(order, "settle")) {
        put_word(wait_for(current.lane.stream));
    } else if (!strcmp(order, "read")) {
        uint64_t address = get_word();
        put_memory(address, get_word());
    } else if (!strcmp(order, "locate")) {
        uint64_t address = get_word();
        put_allocation(address, get_word());
    } else if (!strcmp(order, "heap")) {
        const Heap *heap = find_heap(current.lane.stream, staging, pin(staging, sizeof staging));
        put_word(heap ? heap->start : 0), put_word(heap ? heap->end : 0);
    } else if (!strcmp(order, "array")) {
        put_array(current.lane.stream, current.copied != NULL);
    } else if (!strcmp(order, "foresee")) {
        take_foreseen();
    } else if (!strcmp(order, "shadow")) {
        current.has_copy = queue_copies(current.lane);
    } else if (!strcmp(order, "variable")) {
        char *name = get_text();
        put_variable(name);
        free(name);
    }
}

static void put_size(const unsigned size[3]) { put_word(size[0]), put_word(size[1]), put_word(size[2]); }

static void put_limit(CUlimit which) {
    size_t bytes = 0;
    DRIVER(cuCtxGetLimit)(&bytes, which);
    put_word(bytes);
}

// `call` says what the launch is: one about to run, or a graph's node.
static Answer offer(const char *call, const Launch *launch, uint32_t context_number) {
    static uint64_t last_wait;
    uint64_t start = nanoseconds();
    current.launch = launch;
    link_begin(call);
    put_text(launch->name), put_word((uint64_t)launch->function), put_word(context_number);
    put_size(launch->grid), put_size(launch->block), put_size(launch->cluster);
    put_word(launch->shared_bytes), put_word(launch->is_cooperative);
    put_limit(CU_LIMIT_MALLOC_HEAP_SIZE), put_limit(CU_LIMIT_STACK_SIZE);
    put_word(launch->n_arguments);
    for (size_t at = 0, offset = 0; at < launch->n_arguments; offset += launch->sizes[at++]) {
        put_bytes(launch->arguments + offset, launch->sizes[at]);
    }
    put_word(current.lane.word != 0), put_word(current.lane.id), put_word(last_wait);
    link_expect();
    last_wait = nanoseconds() - start;
    link_await();
    Answer answer;
    get_raw(&answer, sizeof answer);
    link_end();
    return answer;
}

static void tell_count(const char *name, uint64_t launches) {
    if (!launches) return;
    link_begin("count");
    put_text(name), put_word(launches);
    link_end();
}
