#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include <thread>
#include <vector>

#include "check.h"

__global__ void add(int *values, int amount) { values[threadIdx.x] += amount; }

int main()
{
    int results[4];
    std::vector<std::thread> workers;
    for (int worker = 0; worker < 4; ++worker) {
        workers.emplace_back([&, worker] {
            int *values;
            CHECK(cudaMallocAsync(&values, 128, cudaStreamPerThread));
            CHECK(cudaMemsetAsync(values, 0, 128, cudaStreamPerThread));
            for (int pass = 0; pass < 5; ++pass) add<<<1, 32, 0, cudaStreamPerThread>>>(values, worker);
            CHECK(cudaMemcpyAsync(&results[worker], values + 31, 4, cudaMemcpyDeviceToHost, cudaStreamPerThread));
            CHECK(cudaFreeAsync(values, cudaStreamPerThread));
            CHECK(cudaStreamSynchronize(cudaStreamPerThread));
        });
    }
    for (auto &worker : workers) worker.join();
    expect("host threads", results[1] == 5 && results[3] == 15);

    int *values, calls = 0;
    cudaStream_t trunk, branch;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    CHECK(cudaMallocManaged(&values, 8));
    CHECK(cudaStreamCreate(&trunk));
    CHECK(cudaStreamCreate(&branch));
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    values[0] = values[1] = 0;
    CHECK(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal));
    CHECK(cudaEventRecord(event, trunk));
    CHECK(cudaStreamWaitEvent(branch, event));
    add<<<1, 1, 0, trunk>>>(values, 1);
    add<<<1, 1, 0, branch>>>(values + 1, 10);
    CHECK(cudaEventRecord(event, branch));
    CHECK(cudaStreamWaitEvent(trunk, event));
    CHECK(cudaLaunchHostFunc(trunk, [](void *count) { ++*(int *)count; }, &calls));
    CHECK(cudaStreamEndCapture(trunk, &graph));
    expect("capturing runs nothing", values[0] == 0 && values[1] == 0 && calls == 0);
    CHECK(cudaGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
    for (int pass = 0; pass < 3; ++pass) CHECK(cudaGraphLaunch(instance, trunk));
    CHECK(cudaStreamSynchronize(trunk));
    expect("a graph", values[0] == 3 && values[1] == 30 && calls == 3);
}
