// A dot product as a graph that is built node by node, then changed, cloned and nested.
#include <vector>

#include "check.h"

__global__ void weigh(float *values, float weight) { values[threadIdx.x] *= weight; }
__global__ void accumulate(const float *values, int *total) { atomicAdd(total, int(values[threadIdx.x])); }

static void run(cudaGraph_t graph, cudaStream_t stream)
{
    cudaGraphExec_t instance;
    CHECK(cudaGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
    CHECK(cudaGraphLaunch(instance, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaGraphExecDestroy(instance));
}

int main()
{
    constexpr int N = 64;
    float *given, *values, weight = 2;
    int *total, *result;
    cudaStream_t stream;
    cudaMemPool_t pool;
    unsigned long long threshold = ~0ull;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
    CHECK(cudaMallocFromPoolAsync(&values, N * sizeof(float), pool, stream));
    CHECK(cudaMalloc(&total, sizeof(int)));
    CHECK(cudaMallocHost(&given, N * sizeof(float)));
    CHECK(cudaMallocHost(&result, 2 * sizeof(int)));
    for (int i = 0; i < N; ++i) given[i] = i;

    cudaGraph_t graph, clone, outer;
    cudaGraphNode_t upload, weighing, ready[2], adding, download, report;
    void *weigh_arguments[] = {&values, &weight}, *add_arguments[] = {&values, &total};
    cudaKernelNodeParams weighs = {(void *)weigh, 1, N, 0, weigh_arguments}, adds = {(void *)accumulate, 1, N, 0, add_arguments};
    cudaMemsetParams thousand = {total, 0, 1000, sizeof(int), 1, 1};
    cudaHostNodeParams halves = {[](void *both) { ((int *)both)[1] = ((int *)both)[0] / 2; }, result};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&weighing, graph, nullptr, 0, &weighs));
    CHECK(cudaGraphAddMemcpyNode1D(&upload, graph, nullptr, 0, values, given, N * sizeof(float), cudaMemcpyHostToDevice));
    CHECK(cudaGraphAddDependencies(graph, &upload, &weighing, nullptr, 1));
    CHECK(cudaGraphAddEmptyNode(&ready[0], graph, &weighing, 1));
    CHECK(cudaGraphAddMemsetNode(&ready[1], graph, nullptr, 0, &thousand));
    CHECK(cudaGraphAddKernelNode(&adding, graph, ready, 2, &adds));
    CHECK(cudaGraphAddMemcpyNode1D(&download, graph, &adding, 1, result, total, sizeof(int), cudaMemcpyDeviceToHost));
    CHECK(cudaGraphAddHostNode(&report, graph, &download, 1, &halves));
    size_t n_nodes;
    CHECK(cudaGraphGetNodes(graph, nullptr, &n_nodes));
    run(graph, stream);
    expect("nodes run in the order of their edges", n_nodes == 7 && result[0] == 5032 && result[1] == 2516);

    cudaGraphExec_t instance;
    CHECK(cudaGraphInstantiate(&instance, graph));
    weight = 3;
    CHECK(cudaGraphExecKernelNodeSetParams(instance, weighing, &weighs));
    CHECK(cudaGraphLaunch(instance, stream));
    CHECK(cudaStreamSynchronize(stream));
    expect("an instance takes new arguments", result[0] == 7048);

    CHECK(cudaGraphClone(&clone, graph));
    run(clone, stream);
    expect("a clone has the graph's own", result[0] == 5032);

    CHECK(cudaGraphKernelNodeSetParams(weighing, &weighs));
    CHECK(cudaGraphCreate(&outer, 0));
    CHECK(cudaGraphAddChildGraphNode(&report, outer, nullptr, 0, graph));
    run(outer, stream);
    expect("a graph inside another", result[0] == 7048);
}
