// The CUDA driver loads this into a program, where it hears every driver call through CUPTI, however the runtime was
// linked. It changes no call's result.

#define _GNU_SOURCE
#include <cupti.h>

#include "graphs.h"
#include "pools.h"
#include "steps.h"

enum Role {
    OTHER, LAUNCH, LAUNCH_COOPERATIVE, LAUNCH_EX, MAKE_GRAPH, MAKE_GRAPH_WITH_FLAGS, MAKE_GRAPH_WITH_PARAMETERS, UPDATE_GRAPH,
    UPDATE_KERNEL_NODE, UPDATE_NODE, LAUNCH_GRAPH, END_GRAPH, ALLOCATE, ALLOCATE_PITCHED, REGISTER, MAP, FREE,
    FREE_IN_STREAM, UNMAP, MAKE_TEXTURE, END_TEXTURE, MAKE_SURFACE, END_SURFACE, END_ARRAY, LOAD,
};
enum { MAX_CALLS = 2048, MAX_QUIET = 1 << 14 };

// Calls that share a role begin with the same parameters.
static const struct {
    enum Role role;
    const char *names;
} ROLES[] = {
    {LAUNCH, " cuLaunchKernel "},
    {LAUNCH_COOPERATIVE, " cuLaunchCooperativeKernel "},
    {LAUNCH_EX, " cuLaunchKernelEx "},
    {MAKE_GRAPH, " cuGraphInstantiate "},
    {MAKE_GRAPH_WITH_FLAGS, " cuGraphInstantiateWithFlags "},
    {MAKE_GRAPH_WITH_PARAMETERS, " cuGraphInstantiateWithParams "},
    {UPDATE_GRAPH, " cuGraphExecUpdate "},
    {UPDATE_KERNEL_NODE, " cuGraphExecKernelNodeSetParams "},
    {UPDATE_NODE, " cuGraphExecNodeSetParams "},
    {LAUNCH_GRAPH, " cuGraphLaunch "},
    {END_GRAPH, " cuGraphExecDestroy "},
    {ALLOCATE, " cuMemAlloc cuMemAllocManaged cuMemAllocAsync cuMemAllocFromPoolAsync cuMemAllocHost cuMemHostAlloc "},
    {ALLOCATE_PITCHED, " cuMemAllocPitch "},
    {REGISTER, " cuMemHostRegister "},
    {MAP, " cuMemMap "},
    {FREE, " cuMemFree cuMemFreeHost cuMemHostUnregister "},
    {FREE_IN_STREAM, " cuMemFreeAsync "},
    {UNMAP, " cuMemUnmap "},
    {MAKE_TEXTURE, " cuTexObjectCreate "},
    {END_TEXTURE, " cuTexObjectDestroy "},
    {MAKE_SURFACE, " cuSurfObjectCreate "},
    {END_SURFACE, " cuSurfObjectDestroy "},
    {END_ARRAY, " cuArrayDestroy "},
    {LOAD, " cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuLibraryLoadData "},
};
static enum Role roles[MAX_CALLS];
static enum Deed deeds[MAX_CALLS];

// Kernels whose launches lanewise no longer wants to hear of. They are only noted, and marked if there is a mark.
static struct Quiet {
    CUfunction function;
    char *name;
    uint64_t kernel, launches, last_mark;
} quiet[MAX_QUIET];
static int n_quiet;

// What this thread carries from the start of a call to its end.
static __thread Answer answer;
static __thread const char *launch_news;
static __thread CUstream launch_stream;
static __thread Graph *graph_in_hand;
static __thread CUstream graph_stream, stream_aside;
static __thread int is_inside;

static const char *link_role(void) { return "cuda"; }

static cuLaunchKernel_params launch_in(const CUpti_CallbackData *call, enum Role role) {
    if (role == LAUNCH) return *PARAMETERS(cuLaunchKernel);
    if (role == LAUNCH_COOPERATIVE) {
        const cuLaunchCooperativeKernel_params *it = call->functionParams;
        return (cuLaunchKernel_params){it->f, it->gridDimX, it->gridDimY, it->gridDimZ, it->blockDimX, it->blockDimY,
                                       it->blockDimZ, it->sharedMemBytes, it->hStream, it->kernelParams};
    }
    const cuLaunchKernelEx_params *given = call->functionParams;
    const CUlaunchConfig *it = given->config;
    if (!it) return (cuLaunchKernel_params){0};
    return (cuLaunchKernel_params){given->f, it->gridDimX, it->gridDimY, it->gridDimZ, it->blockDimX, it->blockDimY,
                                   it->blockDimZ, it->sharedMemBytes, it->hStream, given->kernelParams, given->extra};
}

// The kernel's place, or the empty one that it would take. A handle may be used again, so the name counts too.
static struct Quiet *quiet_place(CUfunction function, const char *name) {
    for (size_t at = (uintptr_t)function / 16 * 0x9e3779b1u;; ++at) {
        struct Quiet *place = &quiet[at % MAX_QUIET];
        CUfunction known = __atomic_load_n(&place->function, __ATOMIC_ACQUIRE);
        if (!known || (known == function && !strcmp(place->name, name))) return place;
    }
}

static void quieten(const Launch *launch) {
    pthread_mutex_lock(&link_lock);
    struct Quiet *place = quiet_place(launch->function, launch->name);
    if (!place->function && ++n_quiet < MAX_QUIET / 2) {
        place->name = strdup(launch->name), place->kernel = answer.kernel, place->last_mark = answer.mark;
        __atomic_store_n(&place->function, launch->function, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&link_lock);
}

static void take_attributes(Launch *launch, const CUpti_CallbackData *call, enum Role role) {
    launch->is_cooperative = role == LAUNCH_COOPERATIVE;
    const CUlaunchConfig *how = role == LAUNCH_EX ? PARAMETERS(cuLaunchKernelEx)->config : NULL;
    CUlaunchAttribute attribute;
    for (unsigned at = 0; how && at < how->numAttrs && read_safely(&attribute, how->attrs + at, sizeof attribute); ++at) {
        take_attribute(launch, attribute.id, &attribute.value);
    }
}

static int records_event(const CUpti_CallbackData *call, enum Role role) {
    const CUlaunchConfig *how = role == LAUNCH_EX ? PARAMETERS(cuLaunchKernelEx)->config : NULL;
    CUlaunchAttributeID id;
    for (unsigned at = 0; how && at < how->numAttrs && read_safely(&id, &how->attrs[at].id, sizeof id); ++at) {
        if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT || id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) return 1;
    }
    return 0;
}

static void before_launch(const CUpti_CallbackData *call, enum Role role) {
    cuLaunchKernel_params given = launch_in(call, role);
    current = (__typeof__(current)){0};
    answer = (Answer){0};
    launch_news = NULL;
    CUstream stream = launch_stream = meant(call, given.hStream);
    if (!given.f) return;
    Launch launch = {
        given.f, name_of_kernel(given.f, call->symbolName), {given.gridDimX, given.gridDimY, given.gridDimZ},
        {given.blockDimX, given.blockDimY, given.blockDimZ}, given.sharedMemBytes,
    };
    struct Quiet *place = quiet_place(launch.function, launch.name);
    CUstreamCaptureMode mode = exchange_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    if (is_recording(stream)) {
        // Only now is the kernel's own file on the stack.
        if (!place->function) {
            if (has_pools() && is_wanted(launch.name, 1)) tell_pools();
            take_arguments(&launch, given.kernelParams, given.extra);
            offer("recorded", &launch, call->contextUid);
        }
    } else if (place->function) {
        uint64_t launches = __atomic_add_fetch(&place->launches, 1, __ATOMIC_RELAXED);
        launch_news = "quiet launch", answer.kernel = place->kernel;
        if (place->last_mark) current.lane = enter_lane(stream), answer.mark = place->last_mark + launches * NEXT_LAUNCH;
    } else {
        if (has_pools() && is_wanted(launch.name, 0)) tell_pools();
        take_arguments(&launch, given.kernelParams, given.extra);
        take_attributes(&launch, call, role);
        current.lane = enter_lane(stream);
        answer = offer("launch", &launch, call->contextUid);
        launch_news = "launch";
        if (answer.is_last) quieten(&launch);
    }
    if (answer.mark) put_mark(current.lane, answer.mark | (current.has_copy ? 0 : HAS_NO_COPY) | IS_RUNNING);
    exchange_capture_mode(mode);
    forget(&launch);
}

// Gives the launch's outcome, where lanewise wants it waited for.
static CUresult after_launch(CUresult status) {
    if (answer.mark) put_mark(current.lane, answer.mark | (current.has_copy ? 0 : HAS_NO_COPY));
    leave_lane(&current.lane);
    if (!answer.is_awaited) return status;
    CUstreamCaptureMode mode = exchange_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    CUresult outcome = status ?: outcome_on(current.lane.stream);
    link_begin("ended");
    put_word(answer.mark), put_word(status), put_word(outcome);
    link_await();
    link_end();
    exchange_capture_mode(mode);
    return outcome;
}

__attribute__((destructor)) static void tell_of_exit(void) {
    if (link_owner != getpid() || is_inside) return;
    for (Graph *graph = graphs; graph; graph = graph->next) tell_counts(graph);
    tell("exit", 0, 0);
}

// PTX that a program compiles as it runs is in no file.
static void tell_if_debuggable(const void *image) {
    char first = 0;
    read_safely(&first, image, 1);
    char *text = first == '/' || first == '\n' || first == '.' ? read_text_safely(image) : NULL;
    if (text && strstr(text, ", debug")) {
        link_begin("ptx");
        put_text(text);
        link_end();
    }
    free(text);
}

// The errors that a kernel causes, and that then stick.
static int is_fault(CUresult status) {
    return status == CUDA_ERROR_ILLEGAL_ADDRESS || status == CUDA_ERROR_LAUNCH_TIMEOUT || status == CUDA_ERROR_ASSERT
        || (status >= CUDA_ERROR_HARDWARE_STACK_ERROR && status <= CUDA_ERROR_LAUNCH_FAILED);
}

static void before_graph_call(const CUpti_CallbackData *call, enum Role role) {
    CUstreamCaptureMode mode = exchange_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    if (role == UPDATE_GRAPH) {
        const cuGraphExecUpdate_v2_params *update = call->functionParams;
        graph_in_hand = gated_like(update->hGraph, find_graph(update->hGraphExec, 0));
    } else if (role == LAUNCH_GRAPH) {
        graph_stream = meant(call, PARAMETERS(cuGraphLaunch)->hStream);
        graph_in_hand = is_recording(graph_stream) ? NULL : find_graph(PARAMETERS(cuGraphLaunch)->hGraph, 0);
        stream_aside = graph_in_hand ? arm_gates(graph_in_hand, graph_stream, call->contextUid) : NULL;
    } else {
        const CUDA_GRAPH_INSTANTIATE_PARAMS *how =
            role == MAKE_GRAPH_WITH_PARAMETERS ? PARAMETERS(cuGraphInstantiateWithParams)->instantiateParams : NULL;
        uint64_t flags = how ? how->flags : role == MAKE_GRAPH_WITH_FLAGS ? PARAMETERS(cuGraphInstantiateWithFlags)->flags : 0;
        int may_have_gates = !(flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
        graph_in_hand = gated(PARAMETERS(cuGraphInstantiateWithFlags)->hGraph, may_have_gates, call->contextUid);
    }
    exchange_capture_mode(mode);
}

static void after_graph_call(const CUpti_CallbackData *call, enum Role role, CUresult status) {
    if (!graph_in_hand) return;
    CUstreamCaptureMode mode = exchange_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    if (role != LAUNCH_GRAPH) remove_gates(graph_in_hand);
    if (role == LAUNCH_GRAPH) follow_graph(graph_in_hand, graph_stream, stream_aside, !status, call->contextUid);
    else if (status) drop_graph(graph_in_hand);
    else if (role == UPDATE_GRAPH) keep_update(graph_in_hand, PARAMETERS(cuGraphExecUpdate_v2)->hGraphExec);
    else keep_graph(graph_in_hand, *PARAMETERS(cuGraphInstantiateWithFlags)->phGraphExec);
    graph_in_hand = NULL;
    exchange_capture_mode(mode);
}

static void after_node_update(const CUpti_CallbackData *call, enum Role role) {
    const cuGraphExecKernelNodeSetParams_v2_params *update = call->functionParams;
    CUDA_KERNEL_NODE_PARAMS given = {0};
    if (role == UPDATE_KERNEL_NODE) {
        // The first version is the start of the second.
        memcpy(&given, update->nodeParams, strstr(call->functionName, "_v2") ? sizeof given : sizeof(CUDA_KERNEL_NODE_PARAMS_v1));
    } else if (PARAMETERS(cuGraphExecNodeSetParams)->nodeParams->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        memcpy(&given, &PARAMETERS(cuGraphExecNodeSetParams)->nodeParams->kernel, sizeof given);
    } else {
        return;
    }
    update_node(update->hGraphExec, update->hNode, &given);
}

static int is_launch(enum Role role) { return role == LAUNCH || role == LAUNCH_COOPERATIVE || role == LAUNCH_EX; }

static int needs_gates(enum Role role) {
    return role == MAKE_GRAPH || role == MAKE_GRAPH_WITH_FLAGS || role == MAKE_GRAPH_WITH_PARAMETERS || role == UPDATE_GRAPH
        || role == LAUNCH_GRAPH;
}

static void before(const CUpti_CallbackData *call, enum Role role) {
    if (is_launch(role)) before_launch(call, role);
    if (needs_gates(role)) before_graph_call(call, role);
    if (role == END_GRAPH) drop_graph(find_graph(PARAMETERS(cuGraphExecDestroy)->hGraphExec, 1));
    if (role == FREE || (role == FREE_IN_STREAM && !is_recording(meant(call, PARAMETERS(cuMemFreeAsync)->hStream)))) {
        link_begin("free");
        put_text(call->functionName), put_word(PARAMETERS(cuMemFree_v2)->dptr);
        link_end();
    }
    if (role == UNMAP) tell("freed", PARAMETERS(cuMemUnmap)->ptr, PARAMETERS(cuMemUnmap)->size);
    if (role == END_TEXTURE) tell("texture-end", call->contextUid, PARAMETERS(cuTexObjectDestroy)->texObject);
    if (role == END_SURFACE) tell("surface-end", call->contextUid, PARAMETERS(cuSurfObjectDestroy)->surfObject);
    if (role == END_ARRAY) tell("array-end", (uint64_t)PARAMETERS(cuArrayDestroy)->hArray, 0);
}

static void after_success(const CUpti_CallbackData *call, enum Role role) {
    if (role == UPDATE_KERNEL_NODE || role == UPDATE_NODE) after_node_update(call, role);
    if (role == ALLOCATE) tell("allocated", *PARAMETERS(cuMemAlloc_v2)->dptr, PARAMETERS(cuMemAlloc_v2)->bytesize);
    if (role == ALLOCATE_PITCHED) {
        const cuMemAllocPitch_v2_params *rows = call->functionParams;
        tell("allocated", *rows->dptr, *rows->pPitch * rows->Height);
    }
    if (role == REGISTER) tell("allocated", (uint64_t)PARAMETERS(cuMemHostRegister_v2)->p, PARAMETERS(cuMemHostRegister_v2)->bytesize);
    if (role == MAP) tell("mapped", PARAMETERS(cuMemMap)->ptr, PARAMETERS(cuMemMap)->size);
    if (role == MAKE_TEXTURE) {
        const cuTexObjectCreate_params *made = call->functionParams;
        const CUDA_TEXTURE_DESC *how = made->pTexDesc ?: &(CUDA_TEXTURE_DESC){0};
        tell_image("texture", call->contextUid, *made->pTexObject, made->pResDesc, how, made->pResViewDesc != NULL);
    }
    if (role == MAKE_SURFACE) {
        const cuSurfObjectCreate_params *made = call->functionParams;
        tell_image("surface", call->contextUid, *made->pSurfObject, made->pResDesc, &(CUDA_TEXTURE_DESC){0}, 0);
    }
    if (role == LOAD) tell_if_debuggable(PARAMETERS(cuModuleLoadData)->image);
}

static void after(const CUpti_CallbackData *call, enum Role role) {
    static int has_faulted;
    CUresult status = *(const CUresult *)call->functionReturnValue;
    if (needs_gates(role)) after_graph_call(call, role, status);
    CUresult outcome = is_launch(role) ? after_launch(status) : status;
    if (is_launch(role) && !status && launch_news) {
        note_of(launch_news, launch_stream, strcmp(launch_news, "launch") ? answer.kernel : answer.step);
        if (records_event(call, role)) note_of("unknown order", NULL, 0);
    }
    if (is_fault(outcome) && !has_faulted) has_faulted = 1, tell("fault", outcome, 0);
    if (!status) after_success(call, role);
}

static void hear(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId number, const void *details) {
    const CUpti_CallbackData *call = details;
    if (is_inside || domain != CUPTI_CB_DOMAIN_DRIVER_API || number >= MAX_CALLS) return;
    is_inside = 1;
    int programs_errno = errno;
    if (call->callbackSite == CUPTI_API_EXIT) {
        after(call, roles[number]);
        if (!*(const CUresult *)call->functionReturnValue) after_deed(call, deeds[number]);
    } else {
        before_deed(call, deeds[number]);
        before(call, roles[number]);
    }
    errno = programs_errno;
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
#define CUPTI(call) ((__typeof__(&call))dlsym(cupti, #call))
    CUpti_SubscriberHandle subscriber;
    if (CUPTI(cuptiSubscribe)(&subscriber, hear, NULL)) return complain("taken"), 1;
    for (CUpti_CallbackId number = 1; number < MAX_CALLS; ++number) {
        const char *name = NULL;
        if (CUPTI(cuptiGetCallbackName)(CUPTI_CB_DOMAIN_DRIVER_API, number, &name) || !name) continue;
        roles[number] = role_of(name), deeds[number] = deed_of(name);
        if (roles[number] || deeds[number]) CUPTI(cuptiEnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, number);
    }
    return 1;
}
