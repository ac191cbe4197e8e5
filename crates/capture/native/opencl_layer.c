// An OpenCL layer that tells lanewise of programs, arguments and launches, and reads memory for it.
// It changes no call's result. It names entries by their place in the dispatch table, and so needs no OpenCL header.

#include "link.h"

enum {
    RELEASE_QUEUE = 11, GET_QUEUE_INFO = 12, CREATE_BUFFER = 14, RELEASE_MEMORY = 18, RELEASE_SAMPLER = 24,
    CREATE_FROM_SOURCE = 26, CREATE_FROM_BINARY = 27, BUILD = 30, RELEASE_KERNEL = 37, SET_ARGUMENT = 38,
    GET_KERNEL_INFO = 39, GET_GROUP_INFO = 40, WAIT = 41, GET_EVENT_INFO = 42, RELEASE_EVENT = 44, FLUSH = 46,
    FINISH = 47, READ_BUFFER = 48, COPY_BUFFER = 50, READ_IMAGE = 51, LAUNCH = 59, TASK = 60, CREATE_USER_EVENT = 84,
    SET_USER_EVENT = 85, CREATE_FROM_BUILTINS = 97, COMPILE = 98, LINK = 99, BARRIER = 106, SVM_ALLOCATE = 126,
    SVM_FREE = 127, ENQUEUE_SVM_FREE = 128, SVM_COPY = 129, SET_SVM_ARGUMENT = 134, CLONE_KERNEL = 137,
    CREATE_FROM_IL = 138, GET_SUB_GROUP_INFO = 142, MAX_ENTRIES = 256,
};
enum { QUEUE_CONTEXT = 0x1090, QUEUE_DEVICE = 0x1091, COMPILE_GROUP_SIZE = 0x11b1, EVENT_STATUS = 0x11d3, MAX_SUB_GROUP_SIZE = 0x2033 };
enum { OUT_OF_HOST_MEMORY = -6, INVALID_VALUE = -30, LAYER_API_VERSION = 0x4240, LAYER_NAME = 0x4241 };

typedef void *Handle;
typedef int GetInfo(Handle, unsigned, size_t, void *, size_t *);

static void *next[MAX_ENTRIES], *own[MAX_ENTRIES];
#define NEXT(entry, function) ((__typeof__(&function))next[entry])
#define CALL(entry, result, ...) ((result (*)(__VA_ARGS__))next[entry])

// The launch that lanewise is deciding on, while its thread has the line.
static struct {
    Handle queue, kernel;
    unsigned n_events;
    const Handle *events;
} current;
static int n_open_user_events;
// The latest launch's, where the application asked for an event.
static Handle last_queue, last_event;

static const char *link_role(void) { return "opencl"; }

static Handle of_queue(unsigned what) {
    Handle handle = NULL;
    ((GetInfo *)next[GET_QUEUE_INFO])(current.queue, what, sizeof handle, &handle, NULL);
    return handle;
}

static int finish(Handle queue) { return CALL(FINISH, int, Handle)(queue); }

// Waits for all that comes before the launch. That may be an event which this very thread would set later.
static int settle(void) {
    Handle event;
    int state = CALL(BARRIER, int, Handle, unsigned, const Handle *, Handle *)(current.queue, current.n_events, current.events, &event);
    if (state) return state;
    CALL(FLUSH, int, Handle)(current.queue);
    for (int waited_ms = 0; __atomic_load_n(&n_open_user_events, __ATOMIC_SEQ_CST) > 0 && waited_ms < 2000; ++waited_ms) {
        ((GetInfo *)next[GET_EVENT_INFO])(event, EVENT_STATUS, sizeof state, &state, NULL);
        if (state <= 0) break;
        usleep(1000);
    }
    if (state == 0 || __atomic_load_n(&n_open_user_events, __ATOMIC_SEQ_CST) <= 0) state = finish(current.queue);
    CALL(RELEASE_EVENT, int, Handle)(event);
    return state;
}

static int read_plainly(Handle buffer, size_t bytes, void *into) {
    return CALL(READ_BUFFER, int, Handle, Handle, unsigned, size_t, size_t, void *, unsigned, void *, void *)(
        current.queue, buffer, 1, 0, bytes, into, 0, NULL, NULL);
}

// A buffer that is closed to the host can still be copied.
static int read_buffer(Handle buffer, size_t bytes, void *into) {
    int status = read_plainly(buffer, bytes, into);
    if (!status) return 0;
    Handle copy = CALL(CREATE_BUFFER, Handle, Handle, uint64_t, size_t, void *, int *)(of_queue(QUEUE_CONTEXT), 0, bytes, NULL, &status);
    if (status) return status;
    status = CALL(COPY_BUFFER, int, Handle, Handle, Handle, size_t, size_t, size_t, unsigned, void *, void *)(
        current.queue, buffer, copy, 0, 0, bytes, 0, NULL, NULL);
    status = status ?: finish(current.queue) ?: read_plainly(copy, bytes, into);
    CALL(RELEASE_MEMORY, int, Handle)(copy);
    return status;
}

// Each order has an object, a number of bytes and three more words, and is answered with a status and bytes.
static void link_obey(const char *order) {
    Handle object = (Handle)get_word();
    size_t bytes = get_word(), words[3], origin[3] = {0};
    get_raw(words, sizeof words);
    void *result = calloc(bytes + 1, 1);
    int status = INVALID_VALUE;
    if (!result) {
        status = OUT_OF_HOST_MEMORY;
    } else if (!strcmp(order, "info")) {
        status = ((GetInfo *)next[words[0] % MAX_ENTRIES])(object, words[1], bytes, result, &bytes);
    } else if (!strcmp(order, "required-group")) {
        status = CALL(GET_GROUP_INFO, int, Handle, Handle, unsigned, size_t, void *, size_t *)(
            object, of_queue(QUEUE_DEVICE), COMPILE_GROUP_SIZE, bytes, result, NULL);
    } else if (!strcmp(order, "sub-group") && next[GET_SUB_GROUP_INFO]) {
        status = CALL(GET_SUB_GROUP_INFO, int, Handle, Handle, unsigned, size_t, void *, size_t, void *, size_t *)(
            object, of_queue(QUEUE_DEVICE), MAX_SUB_GROUP_SIZE, sizeof words, words, bytes, result, NULL);
    } else if (!strcmp(order, "settle")) {
        status = settle();
    } else if (!strcmp(order, "buffer")) {
        status = read_buffer(object, bytes, result);
    } else if (!strcmp(order, "image")) {
        status = CALL(READ_IMAGE, int, Handle, Handle, unsigned, size_t *, size_t *, size_t, size_t, void *, unsigned, void *, void *)(
            current.queue, object, 1, origin, words, 0, 0, result, 0, NULL, NULL);
    } else if (!strcmp(order, "shared")) {
        status = CALL(SVM_COPY, int, Handle, unsigned, void *, void *, size_t, unsigned, void *, void *)(
            current.queue, 1, result, object, bytes, 0, NULL, NULL);
    }
    put_word(status);
    put_bytes(result, status ? 0 : bytes);
    free(result);
}

// News needs no answer, and leaves with the next call.
static void end_news(void) { pthread_mutex_unlock(&link_lock); }

static void tell(const char *news, const void *first, uint64_t second) {
    link_begin(news);
    put_word((uint64_t)first), put_word(second);
    end_news();
}

static void put_folder(void) {
    char folder[4096];
    put_text(getcwd(folder, sizeof folder));
}

static Handle create_from_source(Handle context, unsigned count, const char **texts, const size_t *lengths, int *status) {
    Handle program = NEXT(CREATE_FROM_SOURCE, create_from_source)(context, count, texts, lengths, status);
    if (!program) return NULL;
    link_begin("source");
    put_word((uint64_t)program), put_word(count);
    for (unsigned at = 0; at < count; ++at) {
        put_bytes(texts[at], lengths && lengths[at] ? strnlen(texts[at], lengths[at]) : strlen(texts[at]));
    }
    end_news();
    return program;
}

// Handles are used again, so a program with no source must displace whichever had its handle.
static Handle opaque(Handle program) { return tell("opaque", program, 0), program; }

static Handle create_from_binary(Handle context, unsigned count, void *devices, void *lengths, void *binaries, int *each, int *status) {
    return opaque(NEXT(CREATE_FROM_BINARY, create_from_binary)(context, count, devices, lengths, binaries, each, status));
}
static Handle create_from_builtins(Handle context, unsigned count, void *devices, const char *names, int *status) {
    return opaque(NEXT(CREATE_FROM_BUILTINS, create_from_builtins)(context, count, devices, names, status));
}
static Handle create_from_il(Handle context, const void *il, size_t bytes, int *status) {
    return opaque(NEXT(CREATE_FROM_IL, create_from_il)(context, il, bytes, status));
}

static void tell_options(Handle program, const char *options, unsigned n_headers, const Handle *headers, const char **names) {
    link_begin("options");
    put_word((uint64_t)program), put_text(options), put_folder(), put_word(n_headers);
    for (unsigned at = 0; at < n_headers; ++at) put_text(names[at]), put_word((uint64_t)headers[at]);
    end_news();
}

static int build(Handle program, unsigned count, void *devices, const char *options, void *notify, void *data) {
    tell_options(program, options, 0, NULL, NULL);
    return NEXT(BUILD, build)(program, count, devices, options, notify, data);
}

static int compile(Handle program, unsigned count, void *devices, const char *options, unsigned n_headers,
                   const Handle *headers, const char **names, void *notify, void *data) {
    int status = NEXT(COMPILE, compile)(program, count, devices, options, n_headers, headers, names, notify, data);
    if (!status) tell_options(program, options, n_headers, headers, names);
    return status;
}

static Handle link_programs(Handle context, unsigned count, void *devices, const char *options, unsigned n_inputs,
                            const Handle *inputs, void *notify, void *data, int *status) {
    Handle program = NEXT(LINK, link_programs)(context, count, devices, options, n_inputs, inputs, notify, data, status);
    if (!program) return NULL;
    link_begin("link");
    put_word((uint64_t)program), put_word(n_inputs), put_raw(inputs, n_inputs * sizeof *inputs);
    end_news();
    return program;
}

static void tell_argument(Handle kernel, unsigned index, size_t bytes, const void *value, int is_shared) {
    link_begin("argument");
    put_word((uint64_t)kernel), put_word(index), put_word(bytes), put_word(is_shared), put_bytes(value, value ? bytes : 0);
    end_news();
}

static int set_argument(Handle kernel, unsigned index, size_t bytes, const void *value) {
    int status = NEXT(SET_ARGUMENT, set_argument)(kernel, index, bytes, value);
    if (!status) tell_argument(kernel, index, bytes, value, 0);
    return status;
}

static int set_svm_argument(Handle kernel, unsigned index, const void *pointer) {
    int status = NEXT(SET_SVM_ARGUMENT, set_svm_argument)(kernel, index, pointer);
    if (!status) tell_argument(kernel, index, sizeof pointer, &pointer, 1);
    return status;
}

static Handle clone_kernel(Handle kernel, int *status) {
    Handle clone = NEXT(CLONE_KERNEL, clone_kernel)(kernel, status);
    return tell("clone", clone, (uint64_t)kernel), clone;
}

static void *svm_allocate(Handle context, uint64_t flags, size_t bytes, unsigned alignment) {
    void *pointer = NEXT(SVM_ALLOCATE, svm_allocate)(context, flags, bytes, alignment);
    if (pointer) tell("allocated", pointer, bytes);
    return pointer;
}

static void svm_free(Handle context, void *pointer) {
    tell("freed", pointer, 0);
    NEXT(SVM_FREE, svm_free)(context, pointer);
}

static int enqueue_svm_free(Handle queue, unsigned count, void **pointers, void *release, void *data, unsigned n_events,
                            const Handle *events, Handle *event) {
    for (unsigned at = 0; pointers && at < count; ++at) tell("freed", pointers[at], 0);
    return NEXT(ENQUEUE_SVM_FREE, enqueue_svm_free)(queue, count, pointers, release, data, n_events, events, event);
}

static Handle create_user_event(Handle context, int *status) {
    Handle event = NEXT(CREATE_USER_EVENT, create_user_event)(context, status);
    if (event) __atomic_add_fetch(&n_open_user_events, 1, __ATOMIC_SEQ_CST);
    return event;
}

static int set_user_event(Handle event, int state) {
    int status = NEXT(SET_USER_EVENT, set_user_event)(event, state);
    if (!status) __atomic_sub_fetch(&n_open_user_events, 1, __ATOMIC_SEQ_CST);
    return status;
}

// A handle may come to mean another object, so lanewise forgets what it has asked.
#define RELEASING(function, entry)                                                                                     \
    static int function(Handle object) { return tell("released", object, 0), NEXT(entry, function)(object); }
RELEASING(release_queue, RELEASE_QUEUE)
RELEASING(release_memory, RELEASE_MEMORY)
RELEASING(release_sampler, RELEASE_SAMPLER)
RELEASING(release_kernel, RELEASE_KERNEL)

// This news leaves at once, since the process may be about to crash.
static int waited(Handle queue, int status) {
    link_begin("waited");
    put_word((uint64_t)queue), put_word(status);
    link_end();
    return status;
}

static int finish_and_tell(Handle queue) { return waited(queue, finish(queue)); }

static int wait_for_events(unsigned count, const Handle *events) {
    int status = NEXT(WAIT, wait_for_events)(count, events);
    for (unsigned at = 0; events && at < count; ++at) {
        if (events[at] && events[at] == last_event) return last_event = NULL, waited(last_queue, status);
    }
    return status ? waited(last_queue, status) : 0;
}

static int enqueue_read(Handle queue, Handle buffer, unsigned blocks, size_t offset, size_t bytes, void *into,
                        unsigned n_events, const Handle *events, Handle *event) {
    int status = NEXT(READ_BUFFER, enqueue_read)(queue, buffer, blocks, offset, bytes, into, n_events, events, event);
    return blocks || status ? waited(queue, status) : 0;
}

__attribute__((destructor)) static void tell_of_exit(void) {
    if (link_owner != getpid() || pthread_mutex_trylock(&link_lock)) return;
    put_text("exit");
    link_end();
}

// How many more launches of a kernel lanewise wants only to hear of, with no wait for its answer.
static uint64_t *unasked(const char *name) {
    static struct {
        char *name;
        uint64_t launches;
    } kernels[256];
    uint8_t hash = 0;
    for (const char *at = name; *at; ++at) hash = 31 * hash + *at;
    if (!kernels[hash].name || strcmp(kernels[hash].name, name)) {
        free(kernels[hash].name);
        kernels[hash].name = strdup(name), kernels[hash].launches = 0;
    }
    return &kernels[hash].launches;
}

// Whether lanewise has counted the launch that this thread is making.
static __thread int is_offered;

// Says whether lanewise wants the launch waited for.
static uint64_t offer(Handle queue, Handle kernel, unsigned axes, const size_t *offset, const size_t *global,
                      const size_t *local, unsigned n_events, const Handle *events) {
    char name[1024];
    is_offered = 0;
    if (axes < 1 || axes > 3 || !global || ((GetInfo *)next[GET_KERNEL_INFO])(kernel, 0x1190, sizeof name, name, NULL)) return 0;
    // An empty range runs nothing.
    for (unsigned at = 0; at < axes; ++at) {
        if (!global[at]) return 0;
    }
    is_offered = 1;
    link_begin("launch");
    uint64_t *n_unasked = unasked(name);
    put_text(name), put_word((uint64_t)queue), put_word(*n_unasked);
    if (*n_unasked) return --*n_unasked, link_end(), 0;
    current = (__typeof__(current)){queue, kernel, n_events, events};
    put_word((uint64_t)kernel), put_word(axes);
    put_word(__atomic_load_n(&n_open_user_events, __ATOMIC_SEQ_CST) > 0);
    for (unsigned at = 0; at < 3; ++at) put_word(offset && at < axes ? offset[at] : 0);
    for (unsigned at = 0; at < 3; ++at) put_word(at < axes ? global[at] : 1);
    for (unsigned at = 0; at < 3; ++at) put_word(!local ? 0 : at < axes ? local[at] : 1);
    link_await();
    uint64_t is_awaited = get_word();
    *n_unasked = get_word();
    link_end();
    return is_awaited;
}

static int launched(uint64_t is_awaited, Handle queue, const Handle *event, int status) {
    if (status && is_offered) tell("rejected", queue, status);
    if (status) return status;
    last_queue = queue, last_event = event ? *event : NULL;
    if (is_awaited) finish_and_tell(queue);
    return 0;
}

static int launch(Handle queue, Handle kernel, unsigned axes, const size_t *offset, const size_t *global,
                  const size_t *local, unsigned n_events, const Handle *events, Handle *event) {
    uint64_t is_awaited = offer(queue, kernel, axes, offset, global, local, n_events, events);
    return launched(is_awaited, queue, event, NEXT(LAUNCH, launch)(queue, kernel, axes, offset, global, local, n_events, events, event));
}

static int task(Handle queue, Handle kernel, unsigned n_events, const Handle *events, Handle *event) {
    const size_t one = 1;
    uint64_t is_awaited = offer(queue, kernel, 1, NULL, &one, &one, n_events, events);
    return launched(is_awaited, queue, event, NEXT(TASK, task)(queue, kernel, n_events, events, event));
}

int clGetLayerInfo(unsigned what, size_t room, void *into, size_t *bytes_given) {
    static const unsigned version = 100;
    static const char name[] = "lanewise";
    size_t bytes = what == LAYER_NAME ? sizeof name : sizeof version;
    if ((what != LAYER_API_VERSION && what != LAYER_NAME) || (into && room < bytes)) return INVALID_VALUE;
    if (into) memcpy(into, what == LAYER_NAME ? (const void *)name : &version, bytes);
    if (bytes_given) *bytes_given = bytes;
    return 0;
}

int clInitLayer(unsigned n_entries, void *const *target, unsigned *n_given, void *const **given) {
    // A process may hold two loaders, and only the first gets the layer.
    if (n_entries <= CREATE_FROM_IL || next[LAUNCH]) return INVALID_VALUE;
    *n_given = n_entries < MAX_ENTRIES ? n_entries : MAX_ENTRIES;
    memcpy(next, target, *n_given * sizeof *next);
    memcpy(own, next, sizeof own);
    own[CREATE_FROM_SOURCE] = create_from_source, own[CREATE_FROM_BINARY] = create_from_binary;
    own[CREATE_FROM_BUILTINS] = create_from_builtins, own[CREATE_FROM_IL] = create_from_il;
    own[BUILD] = build, own[COMPILE] = compile, own[LINK] = link_programs;
    own[SET_ARGUMENT] = set_argument, own[SET_SVM_ARGUMENT] = set_svm_argument, own[CLONE_KERNEL] = clone_kernel;
    own[SVM_ALLOCATE] = svm_allocate, own[SVM_FREE] = svm_free, own[ENQUEUE_SVM_FREE] = enqueue_svm_free;
    own[CREATE_USER_EVENT] = create_user_event, own[SET_USER_EVENT] = set_user_event;
    own[RELEASE_QUEUE] = release_queue, own[RELEASE_MEMORY] = release_memory;
    own[RELEASE_SAMPLER] = release_sampler, own[RELEASE_KERNEL] = release_kernel;
    own[FINISH] = finish_and_tell, own[WAIT] = wait_for_events, own[READ_BUFFER] = enqueue_read;
    own[LAUNCH] = launch, own[TASK] = task;
    *given = own;
    return 0;
}

// Newer loaders pass over a layer that lacks these two.
int clInitLayerWithProperties(unsigned n_entries, void *const *target, unsigned *n_given, void *const **given, const void *properties) {
    (void)properties;
    return clInitLayer(n_entries, target, n_given, given);
}

int clDeinitLayer(void) { return 0; }
