// Launches inside graphs. Before a graph is instantiated, each kernel that lanewise wants gets a gate: a host node just
// ahead of it. A gate lets the graph pass at once, except while the thread that launched the graph is there to offer
// the kernel. Where that thread cannot be there, the gate is a copier. Gates are taken out of the program's own graph again.

#pragma once

#include "launch.h"

// How long a gate and the launching thread wait for each other. A graph may be waiting for the host.
enum { MEETING_SECONDS = 3 };
// A copy that the held graph keeps from running must not hang the program.
enum { HOLDING_SECONDS = 30 };
// After this many launches in which it was never offered, a gate is given up.
enum { MAX_MISSES = 2 };

// Never freed, since a graph that allocates cannot lose a node, and may be copied.
typedef struct {
    enum { OPEN, ARMED, REACHED, CLAIMED } state;
    volatile int is_held;
    Copier *copier;
} Gate;

typedef struct {
    CUgraphNode handle;
    CUgraph graph;
    // A kernel's, or else it allocates.
    Launch launch;
    CUdeviceptr address;
    size_t bytes;
    Gate *gate;
    CUgraphNode gate_handle;
    // Whether lanewise still wants its launches, and how many have passed without being offered.
    int is_wanted, n_misses;
    uint64_t n_passed;
} Node;

typedef struct Graph {
    CUgraphExec instance;
    Node *nodes;
    size_t n_nodes;
    // Whether its launch returns only once it has run.
    int is_blocking;
    struct Graph *next;
} Graph;

static Graph *graphs;
static pthread_mutex_t graphs_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t gates_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t gates_changed = PTHREAD_COND_INITIALIZER;

// Says whether there was a change before the time was up. The caller has the lock.
static int await_change(time_t deadline) {
    return !pthread_cond_timedwait(&gates_changed, &gates_lock, &(struct timespec){deadline, 0});
}

static void pass_gate(void *data) {
    Gate *gate = data;
    pthread_mutex_lock(&gates_lock);
    if (gate->state == ARMED) {
        gate->state = REACHED, gate->is_held = 1;
        pthread_cond_broadcast(&gates_changed);
        for (time_t deadline = time(NULL) + MEETING_SECONDS; gate->state == REACHED && await_change(deadline);) {}
        for (time_t deadline = time(NULL) + HOLDING_SECONDS; gate->state == CLAIMED && await_change(deadline);) {}
        gate->state = OPEN, gate->is_held = 0;
    }
    pthread_mutex_unlock(&gates_lock);
}

static void take_parameters(Node *node, const CUDA_KERNEL_NODE_PARAMS *given) {
    forget(&node->launch);
    CUfunction function = given->func ?: (CUfunction)given->kern;
    node->launch = (Launch){
        function, name_of_kernel(function, NULL), {given->gridDimX, given->gridDimY, given->gridDimZ},
        {given->blockDimX, given->blockDimY, given->blockDimZ}, given->sharedMemBytes,
    };
    take_arguments(&node->launch, given->kernelParams, given->extra);
    const CUlaunchAttributeID wanted[] = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    for (size_t at = 0; at < sizeof wanted / sizeof *wanted; ++at) {
        CUlaunchAttributeValue value = {0};
        if (!DRIVER(cuGraphKernelNodeGetAttribute)(node->handle, wanted[at], &value)) take_attribute(&node->launch, wanted[at], &value);
    }
}

static int is_ordinary_memory(CUmemorytype kind, const void *host, CUdeviceptr device) {
    const void *address = kind == CU_MEMORYTYPE_HOST ? host : (const void *)device;
    CUmemorytype known;
    char first;
    return kind != CU_MEMORYTYPE_ARRAY && DRIVER(cuPointerGetAttribute)(&known, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)address)
        && read_safely(&first, address, 1);
}

static int copies_ordinary_memory(CUgraphNode node) {
    CUDA_MEMCPY3D copy = {0};
    return !DRIVER(cuGraphMemcpyNodeGetParams)(node, &copy)
        && (is_ordinary_memory(copy.srcMemoryType, copy.srcHost, copy.srcDevice) || is_ordinary_memory(copy.dstMemoryType, copy.dstHost, copy.dstDevice));
}

// In the order that they were made, with those of child graphs in their place.
static void list_nodes(Graph *into, CUgraph graph) {
    size_t count = 0;
    DRIVER(cuGraphGetNodes)(graph, NULL, &count);
    CUgraphNode *handles = calloc(count + 1, sizeof *handles);
    if (!count || DRIVER(cuGraphGetNodes)(graph, handles, &count)) count = 0;
    for (size_t at = 0; at < count; ++at) {
        Node node = {handles[at], graph};
        CUgraphNodeType kind = CU_GRAPH_NODE_TYPE_EMPTY;
        CUgraph child;
        CUDA_KERNEL_NODE_PARAMS kernel = {0};
        CUDA_MEM_ALLOC_NODE_PARAMS allocation = {0};
        DRIVER(cuGraphNodeGetType)(node.handle, &kind);
        into->is_blocking |= kind == CU_GRAPH_NODE_TYPE_MEMCPY && copies_ordinary_memory(node.handle);
        if (kind == CU_GRAPH_NODE_TYPE_CONDITIONAL) tell("conditional", 0, 0);
        if (kind == CU_GRAPH_NODE_TYPE_GRAPH && !DRIVER(cuGraphChildGraphNodeGetGraph)(node.handle, &child)) list_nodes(into, child);
        if (kind == CU_GRAPH_NODE_TYPE_KERNEL && !DRIVER(cuGraphKernelNodeGetParams)(node.handle, &kernel)) {
            take_parameters(&node, &kernel);
        } else if (kind == CU_GRAPH_NODE_TYPE_MEM_ALLOC && !DRIVER(cuGraphMemAllocNodeGetParams)(node.handle, &allocation)) {
            node.address = allocation.dptr, node.bytes = allocation.bytesize;
        } else {
            continue;
        }
        into->nodes = realloc(into->nodes, (into->n_nodes + 1) * sizeof node);
        into->nodes[into->n_nodes++] = node;
    }
    free(handles);
}

static void put_gate(Node *node, Gate *gate) {
    size_t count = 0;
    DRIVER(cuGraphNodeGetDependencies_v2)(node->handle, NULL, NULL, &count);
    CUgraphNode *before = calloc(count + 1, sizeof *before);
    CUgraphEdgeData *edges = calloc(count + 1, sizeof *edges);
    CUDA_HOST_NODE_PARAMS host = {pass_gate, gate};
    if ((!count || !DRIVER(cuGraphNodeGetDependencies_v2)(node->handle, before, edges, &count))
        && !(gate->copier ? add_copier(&node->gate_handle, node->graph, before, count, gate->copier)
                          : DRIVER(cuGraphAddHostNode)(&node->gate_handle, node->graph, before, count, &host))
        && !DRIVER(cuGraphAddDependencies_v2)(node->graph, &node->gate_handle, &node->handle, NULL, 1)) {
        node->gate = gate, node->is_wanted = 1;
    }
    free(before), free(edges);
}

static void remove_gates(Graph *graph) {
    for (Node *node = graph->nodes; node != graph->nodes + graph->n_nodes; ++node) {
        if (node->gate_handle) DRIVER(cuGraphDestroyNode)(node->gate_handle);
    }
}

static void tell_counts(Graph *graph) {
    for (Node *node = graph->nodes; node != graph->nodes + graph->n_nodes; ++node) {
        tell_count(node->launch.name, node->n_passed);
        node->n_passed = 0;
    }
}

static void drop_graph(Graph *graph) {
    if (!graph) return;
    tell_counts(graph);
    for (size_t at = 0; at < graph->n_nodes; ++at) forget(&graph->nodes[at].launch);
    free(graph->nodes), free(graph);
}

// The driver lets only one thread at a time use an instance, so what is found needs no lock.
static Graph *find_graph(CUgraphExec instance, int removes) {
    pthread_mutex_lock(&graphs_lock);
    Graph **link = &graphs;
    while (*link && (*link)->instance != instance) link = &(*link)->next;
    Graph *found = *link;
    if (found && removes) *link = found->next;
    pthread_mutex_unlock(&graphs_lock);
    return found;
}

static void keep_graph(Graph *graph, CUgraphExec instance) {
    drop_graph(find_graph(instance, 1));
    pthread_mutex_lock(&graphs_lock);
    graph->instance = instance, graph->next = graphs, graphs = graph;
    pthread_mutex_unlock(&graphs_lock);
}

// A graph that the device launches can have no host node.
static Graph *gated(CUgraph handle, int may_have_gates, uint32_t context_number) {
    Graph *graph = calloc(1, sizeof *graph);
    list_nodes(graph, handle);
    graph->is_blocking |= atoi(getenv("CUDA_LAUNCH_BLOCKING") ?: "0") != 0;
    current = (__typeof__(current)){0};
    tell("graph", may_have_gates, 0);
    for (Node *node = graph->nodes; node != graph->nodes + graph->n_nodes; ++node) {
        if (!node->launch.name || !offer("node", &node->launch, context_number).is_awaited) continue;
        Gate *gate = calloc(1, sizeof *gate);
        gate->copier = graph->is_blocking ? new_copier() : NULL;
        put_gate(node, gate);
    }
    return graph;
}

// An update must have the instance's own shape, and so gets its gates.
static Graph *gated_like(CUgraph handle, const Graph *old) {
    Graph *graph = calloc(1, sizeof *graph);
    list_nodes(graph, handle);
    for (size_t at = 0; old && at < old->n_nodes && at < graph->n_nodes; ++at) {
        if (old->nodes[at].gate) put_gate(&graph->nodes[at], old->nodes[at].gate);
        graph->nodes[at].is_wanted &= old->nodes[at].is_wanted;
    }
    return graph;
}

// The program goes on naming an instance's nodes by those of the graph that it was made from.
static void keep_update(Graph *graph, CUgraphExec instance) {
    const Graph *old = find_graph(instance, 0);
    for (size_t at = 0; old && at < old->n_nodes && at < graph->n_nodes; ++at) graph->nodes[at].handle = old->nodes[at].handle;
    keep_graph(graph, instance);
}

static void update_node(CUgraphExec instance, CUgraphNode handle, const CUDA_KERNEL_NODE_PARAMS *given) {
    Graph *graph = find_graph(instance, 0);
    for (size_t at = 0; graph && at < graph->n_nodes; ++at) {
        Node *node = &graph->nodes[at];
        if (node->handle != handle || !node->launch.name) continue;
        tell_count(node->launch.name, node->n_passed);
        node->n_passed = 0;
        take_parameters(node, given);
    }
}

// A kernel that reads anything else would fault. A graph's own allocations are there only while it runs.
static int can_be_copied(const Graph *graph, Piece piece) {
    for (const Node *node = graph->nodes; node != graph->nodes + graph->n_nodes; ++node) {
        if (node->address <= piece.from && piece.from + piece.bytes <= node->address + node->bytes) return 1;
    }
    CUdeviceptr first = 0, last = 0, end = piece.from + piece.bytes - 1;
    DRIVER(cuPointerGetAttribute)(&first, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, piece.from);
    DRIVER(cuPointerGetAttribute)(&last, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, end);
    return first == piece.from && last == end;
}

// Later nodes may use an address again.
static void tell_allocations(const Graph *graph, const Node *until) {
    for (const Node *node = graph->nodes; node != until; ++node) {
        if (node->bytes) tell("allocated", node->address, node->bytes);
    }
}

static void foresee(const Graph *graph, const Node *node, CUstream stream, uint32_t context_number) {
    tell_allocations(graph, node);
    current = (__typeof__(current)){.lane = {stream}};
    n_foreseen = 0;
    offer("ahead", &node->launch, context_number);
    size_t n_pieces = 0;
    for (size_t at = 0; at < n_foreseen; ++at) {
        if (can_be_copied(graph, foreseen[at])) node->gate->copier->pieces[n_pieces++] = foreseen[at];
    }
    arm_copier(node->gate->copier, n_pieces);
}

// Gives a stream to read memory on, or NULL if no gate is wanted. All that could wait for the device is done here, while
// nothing is held.
static CUstream arm_gates(Graph *graph, CUstream stream, uint32_t context_number) {
    CUstream aside;
    Node *const end = graph->nodes + graph->n_nodes;
    int is_wanted = 0;
    for (Node *node = graph->nodes; node != end; ++node) is_wanted |= node->is_wanted, node->n_misses += node->is_wanted;
    // An earlier launch of this graph must not be the one that is held.
    if (!is_wanted || !pin(staging, sizeof staging) || outcome_on(stream) || DRIVER(cuStreamCreate)(&aside, CU_STREAM_NON_BLOCKING)) return NULL;
    for (Node *node = graph->nodes; node != end; ++node) {
        if (node->is_wanted && node->gate->copier) foresee(graph, node, aside, context_number);
    }
    pthread_mutex_lock(&gates_lock);
    for (Node *node = graph->nodes; node != end; ++node) {
        if (node->is_wanted && !node->gate->copier) node->gate->state = ARMED;
    }
    pthread_mutex_unlock(&gates_lock);
    return aside;
}

// The next gate to be reached, or NULL once none will be. Then all are open.
static Node *claim_gate(Graph *graph, int seconds) {
    Node *const end = graph->nodes + graph->n_nodes;
    Node *reached = NULL;
    pthread_mutex_lock(&gates_lock);
    for (time_t deadline = time(NULL) + seconds; !reached;) {
        int is_any_armed = 0;
        for (Node *node = graph->nodes; node != end && !reached; ++node) {
            if (node->gate && node->gate->state == REACHED) reached = node;
            is_any_armed |= node->gate && node->gate->state == ARMED;
        }
        if (!reached && (!is_any_armed || !await_change(deadline))) break;
    }
    for (Node *node = graph->nodes; node != end && !reached; ++node) {
        if (node->gate) node->gate->state = OPEN;
    }
    if (reached) reached->gate->state = CLAIMED;
    pthread_cond_broadcast(&gates_changed);
    pthread_mutex_unlock(&gates_lock);
    return reached;
}

static void open_gate(Gate *gate) {
    pthread_mutex_lock(&gates_lock);
    gate->state = OPEN;
    pthread_cond_broadcast(&gates_changed);
    pthread_mutex_unlock(&gates_lock);
}

// `current` says where its memory is.
static void offer_node(const Graph *graph, Node *node, uint32_t context_number) {
    tell_allocations(graph, node);
    --node->n_passed, node->n_misses = 0;
    node->is_wanted = !offer("held", &node->launch, context_number).is_last;
}

static void offer_copies(Graph *graph, CUstream stream, CUstream aside, int is_launched, uint32_t context_number) {
    for (Node *node = graph->nodes; node != graph->nodes + graph->n_nodes; ++node) {
        if (!node->is_wanted || !node->gate->copier) continue;
        int has_ended = !outcome_on(stream);
        current = (__typeof__(current)){.lane = {aside}, .copied = node->gate->copier};
        if (is_launched && has_ended) offer_node(graph, node, context_number);
        disarm_copier(node->gate->copier, has_ended);
    }
}

// `aside` is NULL where no gate was armed.
static void follow_graph(Graph *graph, CUstream stream, CUstream aside, int is_launched, uint32_t context_number) {
    Node *const end = graph->nodes + graph->n_nodes;
    for (Node *node = graph->nodes; node != end; ++node) node->n_passed += is_launched && node->launch.name;
    if (aside) {
        for (Node *node; (node = claim_gate(graph, is_launched ? MEETING_SECONDS : 0)); open_gate(node->gate)) {
            current = (__typeof__(current)){.lane = {aside}, .is_held = &node->gate->is_held};
            offer_node(graph, node, context_number);
        }
        offer_copies(graph, stream, aside, is_launched, context_number);
        tell_allocations(graph, end);
        DRIVER(cuStreamDestroy)(aside);
    }
    for (Node *node = graph->nodes; node != end; ++node) {
        if (!node->is_wanted || node->n_misses < MAX_MISSES) continue;
        node->is_wanted = 0;
        link_begin("unreached");
        put_text(node->launch.name);
        link_end();
    }
}
