// The CUDA driver loads this into a program, where it hears every driver call through CUPTI, however the runtime was
// linked. It changes no call's result.

#define _GNU_SOURCE
#include <execinfo.h>
#include <link.h>

#include "cuda/board.h"
#include "cuda/objects.h"

// The start of CUpti_CallbackData. `parameters` is a struct of the call's parameters, in order.
typedef struct {
    int is_exit;
    const char *function;
    const void *parameters;
    const int *result;
    const char *symbol;
    Handle context;
    uint32_t context_number;
    uint64_t *correlation;
} Call;

enum Role {
    OTHER, LAUNCH, LAUNCH_COOPERATIVE, LAUNCH_EX, MAKE_GRAPH, LAUNCH_GRAPH, ALLOCATE, ALLOCATE_PITCHED, MAP, FREE, UNMAP,
    MAKE_TEXTURE, END_TEXTURE, END_ARRAY, LOAD, MAY_FAIL,
};
enum { DRIVER_DOMAIN = 1, MAX_CALLS = 2048, MAX_QUIET = 1 << 14, MAX_FRAMES = 32, COMPUTE_MAJOR = 75, COMPUTE_MINOR = 76 };
enum { STAGING_BYTES = 4 << 20 };

static const struct {
    enum Role role;
    const char *names;
} ROLES[] = {
    {LAUNCH, " cuLaunchKernel "},
    {LAUNCH_COOPERATIVE, " cuLaunchCooperativeKernel "},
    {LAUNCH_EX, " cuLaunchKernelEx "},
    {MAKE_GRAPH, " cuGraphInstantiate cuGraphInstantiateWithFlags cuGraphInstantiateWithParams "},
    {LAUNCH_GRAPH, " cuGraphLaunch "},
    {ALLOCATE, " cuMemAlloc cuMemAllocManaged cuMemAllocAsync cuMemAllocFromPoolAsync cuMemAllocHost cuMemHostAlloc "},
    {ALLOCATE_PITCHED, " cuMemAllocPitch "},
    {MAP, " cuMemMap cuMemHostRegister "},
    {FREE, " cuMemFree cuMemFreeAsync cuMemFreeHost cuMemHostUnregister "},
    {UNMAP, " cuMemUnmap "},
    {MAKE_TEXTURE, " cuTexObjectCreate "},
    {END_TEXTURE, " cuTexObjectDestroy "},
    {END_ARRAY, " cuArrayDestroy "},
    {LOAD, " cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuLibraryLoadData "},
};
// Parts of the names of other calls through which a program learns of a fault.
static const char *const FALLIBLE[] = {"Synchronize", "Query", "cuMemcpy", "cuMemset", "cuEventRecord", "cuEventElapsed"};
static enum Role roles[MAX_CALLS];

// Kernels whose launches lanewise no longer wants to hear of. They are only counted, and marked if there is a mark.
static struct Quiet {
    Handle function;
    char *name;
    uint64_t launches, last_mark;
} quiet[MAX_QUIET];
static int n_quiet;

// The launch that this thread is making.
static __thread struct {
    Launch launch;
    Lane lane;
    uint64_t mark, is_awaited;
    int has_copy;
} current;
static __thread int is_inside;

static const char *link_role(void) { return "cuda"; }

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
    Handle function = loaded(current.launch.function);
    size_t count = 0, offset, bytes;
    char *packed = NULL;
    for (void **option = current.launch.extra; option && *option; option += 2) {
        if (*option == (void *)1) packed = option[1];
    }
    while ((packed || current.launch.arguments) && !describe(function, count, &offset, &bytes)) ++count;
    put_word(count);
    for (size_t at = 0; at < count; ++at) {
        describe(function, at, &offset, &bytes);
        put_bytes(packed ? packed + offset : current.launch.arguments[at], bytes);
    }
}

// Piece by piece, each with a status and the time that it took. The first is copied twice, since a cold copy is slow.
static void put_memory(uint64_t address, size_t bytes) {
    static char staging[STAGING_BYTES] __attribute__((aligned(4096)));
    Handle stream = current.lane.stream;
    pin(staging, sizeof staging);
    int status = 0;
    for (size_t done = 0, piece; done < bytes && !status; done += piece) {
        piece = bytes - done < sizeof staging ? bytes - done : sizeof staging;
        uint64_t start = 0;
        for (int copies = done ? 1 : 2; copies && !status; --copies) {
            start = nanoseconds();
            status = copy_on(stream, staging, address + done, piece) ?: wait_for(stream);
        }
        put_word(status), put_word(nanoseconds() - start), put_bytes(staging, status ? 0 : piece);
    }
}

static void link_obey(const char *order) {
    if (!strcmp(order, "callers")) {
        put_word(10 * attribute(COMPUTE_MAJOR) + attribute(COMPUTE_MINOR));
        put_callers();
    } else if (!strcmp(order, "settle")) {
        put_word(wait_for(current.lane.stream));
    } else if (!strcmp(order, "read")) {
        uint64_t address = get_word();
        put_memory(address, get_word());
    } else if (!strcmp(order, "array")) {
        put_array(current.lane.stream);
    } else if (!strcmp(order, "shadow")) {
        current.has_copy = queue_copies(current.lane);
    } else if (!strcmp(order, "variable")) {
        char *name = get_text();
        Handle module;
        uint64_t address = 0;
        size_t bytes = 0;
        if (!DRIVER(cuFuncGetModule, Handle *, Handle)(&module, loaded(current.launch.function))) {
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

// Another thread may be recording a graph, which a wait in this one would spoil unless it says that it means no harm.
static int exchange_capture_mode(int mode) { return DRIVER(cuThreadExchangeStreamCaptureMode, int *)(&mode), mode; }
enum { RELAXED_CAPTURE = 2 };

static void offer(const Call *call) {
    static uint64_t last_wait;
    const Launch *launch = &current.launch;
    uint64_t start = nanoseconds();
    link_begin("launch");
    put_text(call->symbol), put_word((uint64_t)launch->function), put_word(call->context_number);
    for (int at = 0; at < 6; ++at) put_word(at < 3 ? launch->shape.grid[at] : launch->shape.block[at - 3]);
    put_word(launch->shape.shared_bytes), put_arguments(), put_word(current.lane.word != 0), put_word(current.lane.id);
    put_word(last_wait);
    link_expect();
    last_wait = nanoseconds() - start;
    link_await();
    current.mark = get_word(), current.is_awaited = get_word();
    struct Quiet *place = quiet_place(launch->function, call->symbol);
    if (get_word() && !place->function && ++n_quiet < MAX_QUIET / 2) {
        place->name = strdup(call->symbol), place->last_mark = current.mark;
        __atomic_store_n(&place->function, launch->function, __ATOMIC_RELEASE);
    }
    link_end();
}

static void before_launch(const Call *call, Launch launch) {
    current = (__typeof__(current)){.launch = launch};
    int is_recording = 0;
    if (!launch.function || !call->symbol) return;
    // What is recorded into a graph does not run now.
    if (DRIVER(cuStreamIsCapturing, Handle, int *)(launch.shape.stream, &is_recording), is_recording) return;
    struct Quiet *place = quiet_place(launch.function, call->symbol);
    uint64_t launches = place->function ? __atomic_add_fetch(&place->launches, 1, __ATOMIC_RELAXED) : 0;
    if (launches && !place->last_mark) return;
    int mode = exchange_capture_mode(RELAXED_CAPTURE);
    current.lane = enter_lane(launch.shape.stream);
    if (launches) current.mark = place->last_mark + launches * NEXT_LAUNCH;
    else offer(call);
    if (current.mark && !current.has_copy) current.mark |= HAS_NO_COPY;
    if (current.mark) put_mark(current.lane, current.mark | IS_RUNNING);
    exchange_capture_mode(mode);
}

// Gives the launch's outcome, where lanewise wants it waited for.
static int after_launch(void) {
    if (current.mark) put_mark(current.lane, current.mark);
    leave_lane(&current.lane);
    if (!current.is_awaited) return 0;
    int mode = exchange_capture_mode(RELAXED_CAPTURE), outcome = outcome_on(current.lane.stream);
    return exchange_capture_mode(mode), outcome;
}

__attribute__((destructor)) static void tell_of_exit(void) {
    if (link_owner != getpid() || is_inside) return;
    for (struct Quiet *it = quiet; it != quiet + MAX_QUIET; ++it) {
        if (!it->launches) continue;
        link_begin("count");
        put_text(it->name), put_word(it->launches);
        link_end();
    }
    tell("exit", 0, 0);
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
    static int has_faulted;
    const uint64_t *words = call->parameters;
    int outcome = role <= LAUNCH_EX ? after_launch() : 0, status = *call->result ?: outcome;
    if (is_fault(status) && !has_faulted) has_faulted = 1, tell("fault", status, 0);
    if (*call->result) return;
    if (role == MAKE_GRAPH) tell_graph(*(Handle *)words[0], (Handle)words[1]);
    if (role == LAUNCH_GRAPH) tell("graph-launch", words[0], 0);
    if (role == ALLOCATE) tell("allocated", *(uint64_t *)words[0], words[1]);
    if (role == ALLOCATE_PITCHED) tell("allocated", *(uint64_t *)words[0], *(size_t *)words[1] * words[3]);
    if (role == MAP) tell("mapped", words[0], words[1]);
    if (role == MAKE_TEXTURE) tell_texture(call->context_number, *(uint64_t *)words[0], (void *)words[1], (void *)words[2], words[3] != 0);
    if (role == LOAD) tell_if_debuggable((const char *)words[1]);
}

static void hear(void *data, int domain, unsigned number, const Call *call) {
    (void)data, (void)domain;
    if (is_inside) return;
    is_inside = 1;
    enum Role role = roles[number % MAX_CALLS];
    const uint64_t *words = call->parameters;
    if (call->is_exit) after(call, role);
    else if (role <= LAUNCH_EX) before_launch(call, launch_of(call, role));
    else if (role == FREE || role == UNMAP) tell("freed", words[0], role == UNMAP ? words[1] : 0);
    else if (role == END_TEXTURE) tell("texture-end", call->context_number, words[0]);
    else if (role == END_ARRAY) tell("array-end", words[0], 0);
    is_inside = 0;
}

// Versions and per-thread forms of a call play its role.
static enum Role role_of(const char *name) {
    char word[128];
    snprintf(word, sizeof word, " %.*s ", (int)strcspn(name, "_"), name);
    for (size_t at = 0; at < sizeof ROLES / sizeof *ROLES; ++at) {
        if (strstr(ROLES[at].names, word)) return ROLES[at].role;
    }
    for (size_t at = 0; at < sizeof FALLIBLE / sizeof *FALLIBLE; ++at) {
        if (strstr(name, FALLIBLE[at])) return MAY_FAIL;
    }
    return OTHER;
}

static void complain(const char *problem) {
    link_begin("problem");
    put_text(problem);
    link_end();
}

// A process can have only one CUPTI, so one that the program brought comes first.
static void *open_cupti(const char *path) {
    return dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD) ?: dlopen("libcupti.so.12", RTLD_NOW | RTLD_NOLOAD)
        ?: (*path ? dlopen(path, RTLD_NOW) : NULL) ?: dlopen("libcupti.so.13", RTLD_NOW) ?: dlopen("libcupti.so.12", RTLD_NOW);
}

int InitializeInjection(void) {
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    link_begin("start");
    link_await();
    size_t board_bytes = get_word();
    char *board_path = get_text(), *cupti_path = get_text();
    link_end();
    open_board(board_path, board_bytes);
    void *cupti = open_cupti(cupti_path);
    free(board_path), free(cupti_path);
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
