// The CUDA driver loads this into a program, where it hears every driver call through CUPTI, however the runtime was
// linked. It changes no call's result. It finds calls by name, and so needs no CUDA header.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <sched.h>
#include <time.h>

#include "link.h"

typedef void *Handle;

// The start of CUpti_CallbackData. `parameters` is a struct of the call's parameters, in order.
typedef struct {
    int is_exit;
    const char *function;
    const void *parameters;
    const int *result;
    const char *symbol;
    Handle context;
    uint32_t context_number;
    uint64_t *watch;
} Call;

// CUlaunchConfig, and the parameters that follow the function in cuLaunchKernel.
typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    Handle stream;
} Shape;

typedef struct {
    Handle function;
    Shape shape;
    void **arguments, **extra;
} Launch;

enum Role { OTHER, LAUNCH, LAUNCH_COOPERATIVE, LAUNCH_EX, LAUNCH_GRAPH, ALLOCATE, ALLOCATE_PITCHED, MAP, FREE, UNMAP, LOAD, WAIT };
enum { DRIVER_DOMAIN = 1, MAX_CALLS = 2048, MAX_QUIET = 1 << 14, MAX_FRAMES = 32, COMPUTE_MAJOR = 75, COMPUTE_MINOR = 76 };
enum { NOT_READY = 600 };

static const struct {
    enum Role role;
    const char *names;
} ROLES[] = {
    {LAUNCH, " cuLaunchKernel "},
    {LAUNCH_COOPERATIVE, " cuLaunchCooperativeKernel "},
    {LAUNCH_EX, " cuLaunchKernelEx "},
    {LAUNCH_GRAPH, " cuGraphLaunch "},
    {ALLOCATE, " cuMemAlloc cuMemAllocManaged cuMemAllocAsync cuMemAllocFromPoolAsync cuMemAllocHost cuMemHostAlloc "},
    {ALLOCATE_PITCHED, " cuMemAllocPitch "},
    {MAP, " cuMemMap cuMemHostRegister "},
    {FREE, " cuMemFree cuMemFreeAsync cuMemFreeHost cuMemHostUnregister "},
    {UNMAP, " cuMemUnmap "},
    {LOAD, " cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuLibraryLoadData "},
    {WAIT, " cuCtxSynchronize cuStreamSynchronize cuEventSynchronize cuMemcpy cuMemcpyDtoH cuMemcpyDtoHAsync "},
};
static enum Role roles[MAX_CALLS];

// Kernels that lanewise has no more interest in. Their launches are only counted.
static struct Quiet {
    Handle function;
    char *name;
    uint64_t launches;
} quiet[MAX_QUIET];
static int n_quiet;

static void *driver;
#define DRIVER(name, ...) ((int (*)(__VA_ARGS__))dlsym(driver, #name))

// The launch that lanewise is deciding on, while its thread has the line.
static Launch current;
static __thread int is_inside;

static const char *link_role(void) { return "cuda"; }

static void tell(const char *news, uint64_t first, uint64_t second) {
    link_begin(news);
    put_word(first), put_word(second);
    link_end();
}

static int wait_for(Handle stream) { return DRIVER(cuStreamSynchronize, Handle)(stream); }

// A kernel may be waiting for the host, or for a launch that is yet to come, so this gives up after a few seconds.
static int outcome_on(Handle stream) {
    __auto_type query = DRIVER(cuStreamQuery, Handle);
    int status;
    for (time_t start = time(NULL); (status = query(stream)) == NOT_READY && time(NULL) - start < 3;) sched_yield();
    return status;
}

// The runtime launches kernels that belong to no context yet.
static Handle loaded(Handle function) {
    Handle found;
    if (!DRIVER(cuFuncGetModule, Handle *, Handle)(&found, function)) return function;
    return DRIVER(cuKernelGetFunction, Handle *, Handle)(&found, function) ? function : found;
}

static int attribute(int which) {
    int device = 0, value = 0;
    DRIVER(cuCtxGetDevice, int *)(&device);
    DRIVER(cuDeviceGetAttribute, int *, int, int)(&value, which, device);
    return value;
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

static void put_arguments(void) {
    __auto_type describe = DRIVER(cuFuncGetParamInfo, Handle, size_t, size_t *, size_t *);
    Handle function = loaded(current.function);
    size_t count = 0, offset, bytes;
    char *packed = NULL;
    for (void **option = current.extra; option && *option; option += 2) {
        if (*option == (void *)1) packed = option[1];
    }
    while (describe && (packed || current.arguments) && !describe(function, count, &offset, &bytes)) ++count;
    put_word(count);
    for (size_t at = 0; at < count; ++at) {
        describe(function, at, &offset, &bytes);
        put_bytes(packed ? packed + offset : current.arguments[at], bytes);
    }
}

static void put_memory(uint64_t address, size_t bytes) {
    void *copy = malloc(bytes + 1);
    Handle stream = current.shape.stream;
    int status = !copy ? 2 : DRIVER(cuMemcpyAsync, void *, uint64_t, size_t, Handle)(copy, address, bytes, stream) ?: wait_for(stream);
    put_word(status), put_bytes(copy, status ? 0 : bytes);
    free(copy);
}

static void link_obey(const char *order) {
    if (!strcmp(order, "callers")) {
        put_word(10 * attribute(COMPUTE_MAJOR) + attribute(COMPUTE_MINOR));
        put_callers();
    } else if (!strcmp(order, "arguments")) {
        put_arguments();
    } else if (!strcmp(order, "settle")) {
        int is_capturing = 0;
        DRIVER(cuStreamIsCapturing, Handle, int *)(current.shape.stream, &is_capturing);
        put_word(is_capturing), put_word(is_capturing ? 0 : wait_for(current.shape.stream));
    } else if (!strcmp(order, "read")) {
        uint64_t address = get_word();
        put_memory(address, get_word());
    } else if (!strcmp(order, "variable")) {
        char *name = get_text();
        Handle module;
        uint64_t address = 0;
        size_t bytes = 0;
        if (!DRIVER(cuFuncGetModule, Handle *, Handle)(&module, loaded(current.function))) {
            DRIVER(cuModuleGetGlobal_v2, uint64_t *, size_t *, Handle, const char *)(&address, &bytes, module, name);
        }
        put_word(address), put_word(bytes);
        free(name);
    }
}

static Launch launch_of(const Call *call, enum Role role) {
    const struct {
        const Shape *shape;
        Handle function;
        void **arguments, **extra;
    } *ex = call->parameters;
    Launch launch = {0};
    if (role != LAUNCH_EX) memcpy(&launch, call->parameters, role == LAUNCH ? sizeof launch : offsetof(Launch, extra));
    else if (ex->shape) launch = (Launch){ex->function, *ex->shape, ex->arguments, ex->extra};
    // In these calls the null stream is the thread's own, whose handle is 2.
    if (!launch.shape.stream && strstr(call->function, "_ptsz")) launch.shape.stream = (Handle)2;
    return launch;
}

// The kernel's place, or the empty one that it would take. A handle may be used again, so the name counts too.
static struct Quiet *quiet_place(Handle function, const char *name) {
    for (size_t at = (uintptr_t)function / 16 * 0x9e3779b1u;; ++at) {
        struct Quiet *place = &quiet[at % MAX_QUIET];
        Handle known = __atomic_load_n(&place->function, __ATOMIC_ACQUIRE);
        if (!known || (known == function && !strcmp(place->name, name))) return place;
    }
}

static uint64_t offer(Launch launch, const char *name) {
    if (!launch.function || !name) return 0;
    struct Quiet *place = quiet_place(launch.function, name);
    if (place->function) return __atomic_add_fetch(&place->launches, 1, __ATOMIC_RELAXED), 0;
    link_begin("launch");
    current = launch;
    put_text(name), put_word((uint64_t)launch.function);
    for (int at = 0; at < 6; ++at) put_word(at < 3 ? launch.shape.grid[at] : launch.shape.block[at - 3]);
    put_word(launch.shape.shared_bytes);
    link_await();
    uint64_t watch = get_word(), is_quiet = get_word();
    place = quiet_place(launch.function, name);
    if (is_quiet && !place->function && ++n_quiet < MAX_QUIET / 2) {
        place->name = strdup(name);
        __atomic_store_n(&place->function, launch.function, __ATOMIC_RELEASE);
    }
    link_end();
    return watch;
}

__attribute__((destructor)) static void tell_counts(void) {
    if (link_owner != getpid() || is_inside) return;
    for (struct Quiet *it = quiet; it != quiet + MAX_QUIET; ++it) {
        if (!it->launches) continue;
        link_begin("count");
        put_text(it->name), put_word(__atomic_exchange_n(&it->launches, 0, __ATOMIC_RELAXED));
        link_end();
    }
}

// PTX that a program compiles as it runs is in no file.
static void tell_if_debuggable(const char *image) {
    if (!image || !(*image == '/' || *image == '\n' || *image == '.') || !strstr(image, ", debug")) return;
    link_begin("ptx");
    put_text(image);
    link_end();
}

// The errors that a kernel causes, and that then stick.
static int is_fault(int status) { return status == 700 || status == 702 || status == 710 || (status >= 714 && status <= 719); }

static void after(const Call *call, enum Role role) {
    static int has_faulted, has_graph;
    const uint64_t *words = call->parameters;
    if (role <= LAUNCH_EX && *call->watch) {
        int outcome = *call->result ? 0 : outcome_on(launch_of(call, role).shape.stream);
        if (outcome != NOT_READY) tell("finished", *call->watch, outcome);
    }
    if (is_fault(*call->result) && !has_faulted) has_faulted = 1, tell("fault", *call->result, 0);
    if (*call->result) return;
    if (role == LAUNCH_GRAPH && !has_graph) has_graph = 1, tell("graph", 0, 0);
    if (role == ALLOCATE) tell("allocated", *(uint64_t *)words[0], words[1]);
    if (role == ALLOCATE_PITCHED) tell("allocated", *(uint64_t *)words[0], *(size_t *)words[1] * words[3]);
    if (role == MAP) tell("mapped", words[0], words[1]);
    if (role == LOAD) tell_if_debuggable((const char *)words[1]);
}

static void hear(void *data, int domain, unsigned number, const Call *call) {
    (void)data, (void)domain;
    if (is_inside) return;
    is_inside = 1;
    enum Role role = roles[number % MAX_CALLS];
    const uint64_t *words = call->parameters;
    if (call->is_exit) after(call, role);
    else if (role <= LAUNCH_EX) *call->watch = offer(launch_of(call, role), call->symbol);
    else if (role == FREE || role == UNMAP) tell("freed", words[0], role == UNMAP ? words[1] : 0);
    is_inside = 0;
}

// Versions and per-thread forms of a call play its role.
static enum Role role_of(const char *name) {
    char word[128];
    snprintf(word, sizeof word, " %.*s ", (int)strcspn(name, "_"), name);
    for (size_t at = 0; at < sizeof ROLES / sizeof *ROLES; ++at) {
        if (strstr(ROLES[at].names, word)) return ROLES[at].role;
    }
    return OTHER;
}

static void complain(const char *problem) {
    link_begin("problem");
    put_text(problem);
    link_end();
}

// A process can have only one CUPTI, so one that the program brought comes first.
static void *open_cupti(void) {
    void *cupti = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD) ?: dlopen("libcupti.so.12", RTLD_NOW | RTLD_NOLOAD);
    if (cupti) return cupti;
    link_begin("cupti");
    link_await();
    char *path = get_text();
    link_end();
    cupti = (*path ? dlopen(path, RTLD_NOW) : NULL) ?: dlopen("libcupti.so.13", RTLD_NOW) ?: dlopen("libcupti.so.12", RTLD_NOW);
    free(path);
    return cupti;
}

int InitializeInjection(void) {
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *cupti = open_cupti();
    if (!cupti) return complain("absent"), 1;
    int (*subscribe)(Handle *, void *, void *) = dlsym(cupti, "cuptiSubscribe");
    int (*name_of)(int, unsigned, const char **) = dlsym(cupti, "cuptiGetCallbackName");
    int (*enable)(unsigned, Handle, int, unsigned) = dlsym(cupti, "cuptiEnableCallback");
    Handle subscriber;
    if (subscribe(&subscriber, hear, NULL)) return complain("taken"), 1;
    for (unsigned number = 1; number < MAX_CALLS; ++number) {
        const char *name = NULL;
        if (!name_of(DRIVER_DOMAIN, number, &name) && name && (roles[number] = role_of(name))) enable(1, subscriber, DRIVER_DOMAIN, number);
    }
    return 1;
}
