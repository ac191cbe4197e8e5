// Graphs, made by capturing a stream or node by node. An instance is their work in an order that the edges allow.

struct CUgraphExec_st {
    std::vector<std::pair<cudaGraphNode_t, Work>> works;
};

namespace {

CUgraphExec_st ordered(cudaGraph_t graph) {
    CUgraphExec_st instance;
    std::set<cudaGraphNode_t> seen;
    std::function<void(cudaGraphNode_t)> visit = [&](cudaGraphNode_t node) {
        if (!seen.insert(node).second) return;
        std::for_each(node->after.begin(), node->after.end(), visit);
        instance.works.push_back({node, node->work});
    };
    for (CUgraphNode_st &node : graph->nodes) visit(&node);
    return instance;
}

cudaError_t add_node(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count, Work work) {
    return guarded([&] {
        if (!node || !graph || (count && !after)) return cudaErrorInvalidValue;
        return give(node, &graph->nodes.emplace_back(CUgraphNode_st{work, {after, after + count}}));
    });
}

template <class Use> cudaError_t with_work(const cudaKernelNodeParams *how, Use use) {
    if (!how) return noted(cudaErrorInvalidValue);
    return with_kernel(how->func, [&](cudaKernel_t kernel) {
        Work work;
        return prepare(kernel, {how->gridDim, how->blockDim, how->sharedMemBytes}, how->kernelParams, work) ?: use(work);
    });
}

Work filling(cudaMemsetParams fill) {
    if (fill.height <= 1) fill.pitch = fill.width * fill.elementSize;
    std::string row;
    for (size_t at = 0; at < fill.width; ++at) row.append((const char *)&fill.value, std::min(fill.elementSize, 4u));
    return [=] {
        cudaError_t status = cudaSuccess;
        for (size_t y = 0; y < fill.height && !status; ++y) {
            char *to = (char *)fill.dst + y * fill.pitch;
            status = copying(to, row.size(), row.data(), row.size(), row.size(), 1, cudaMemcpyHostToDevice)();
        }
        return status;
    };
}

}  // namespace

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned) { return guarded([&] { return give(graph, new CUgraph_st); }); }
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, nothing_to_do(); }

cudaError_t cudaGraphClone(cudaGraph_t *clone, cudaGraph_t graph) {
    if (!graph || cudaGraphCreate(clone, 0)) return noted(cudaErrorInvalidValue);
    for (auto &[node, work] : ordered(graph).works) (*clone)->append(work);
    return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
    if (!graph || !count) return noted(cudaErrorInvalidValue);
    for (size_t at = 0; nodes && at < *count; ++at) nodes[at] = at < graph->nodes.size() ? &graph->nodes[at] : nullptr;
    return give(count, nodes ? std::min(*count, graph->nodes.size()) : graph->nodes.size());
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t, const cudaGraphNode_t *from, const cudaGraphNode_t *to,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData *,
#endif
                                     size_t count) {
    for (size_t at = 0; at < count; ++at) to[at]->after.push_back(from[at]);
    return nothing_to_do();
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count) {
    return add_node(node, graph, after, count, nothing_to_do);
}
cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
                                   const cudaKernelNodeParams *how) {
    return with_work(how, [&](Work work) { return add_node(node, graph, after, count, work); });
}
cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
                                   const cudaMemcpy3DParms *copy) {
    return add_node(node, graph, after, count, copying(*copy));
}
cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
                                     void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
    return add_node(node, graph, after, count, copying(to, bytes, from, bytes, bytes, 1, kind));
}
cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
                                   const cudaMemsetParams *fill) {
    return add_node(node, graph, after, count, filling(*fill));
}
cudaError_t cudaGraphAddHostNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
                                 const cudaHostNodeParams *call) {
    return add_node(node, graph, after, count, calling(call->fn, call->userData));
}
cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
                                       cudaGraph_t child) {
    return add_node(node, graph, after, count, [instance = ordered(child)] {
        cudaError_t status = cudaSuccess;
        for (auto &[node, work] : instance.works) status = status || the<Context>().unnoticed ? status : work();
        return status;
    });
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const cudaKernelNodeParams *how) {
    return with_work(how, [&](Work work) { return node ? give(&node->work, work) : cudaErrorInvalidValue; });
}
cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t node, const cudaKernelNodeParams *how) {
    return with_work(how, [&](Work work) {
        for (auto &own : instance->works) {
            if (own.first == node) return give(&own.second, work);
        }
        return cudaErrorInvalidValue;
    });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *instance, cudaGraph_t graph, unsigned long long) {
    return guarded([&] { return graph ? give(instance, new CUgraphExec_st(ordered(graph))) : cudaErrorInvalidValue; });
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *instance, cudaGraph_t graph, unsigned long long flags) {
    return cudaGraphInstantiate(instance, graph, flags);
}

// Any graph will do, where a GPU takes only one of the same shape.
cudaError_t cudaGraphExecUpdate(cudaGraphExec_t instance, cudaGraph_t graph, cudaGraphExecUpdateResultInfo *result) {
    if (result) *result = {cudaGraphExecUpdateSuccess};
    return guarded([&] { return graph ? give(instance, ordered(graph)) : cudaErrorInvalidValue; });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
    if (!instance) return noted(cudaErrorInvalidValue);
    for (auto &[node, work] : instance->works) {
        if (cudaError_t status = enqueue(stream, work)) return status;
    }
    return cudaSuccess;
}

cudaError_t cudaGraphUpload(cudaGraphExec_t, cudaStream_t stream) { return with_stream(stream, nothing_to_do); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) { return delete instance, nothing_to_do(); }
