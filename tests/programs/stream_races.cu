// Each part races once, unless the program is given an argument. Then each is ordered in a way of its own.

__global__ void fill(int *data, int value) {
    data[threadIdx.x] = value;
}

__global__ void sum(const int *data, int *total) {
    atomicAdd(total, data[threadIdx.x]);
}

__global__ void clear(int *data) {
    data[threadIdx.x] = 0;
}

int main(int argc, char **) {
    bool is_fixed = argc > 1;
    int *data, *total, *pinned;
    cudaMalloc(&data, 256), cudaMalloc(&total, 4), cudaMallocHost(&pinned, 256);
    cudaStream_t first, second;
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking), cudaStreamCreate(&second);
    cudaEvent_t event;
    cudaEventCreate(&event);

    // Halves of one buffer, and atomics on one word, are no race.
    cudaMemsetAsync(total, 0, 4, first);
    cudaStreamSynchronize(first);
    fill<<<1, 32, 0, first>>>(data, 1);
    fill<<<1, 32, 0, second>>>(data + 32, 2);
    sum<<<1, 32, 0, first>>>(data, total);
    sum<<<1, 32, 0, second>>>(data + 32, total);
    cudaDeviceSynchronize();

    sum<<<1, 32, 0, first>>>(data, total);
    if (is_fixed) cudaEventRecord(event, first), cudaStreamWaitEvent(second, event);
    clear<<<1, 1, 0, second>>>(data + 31);
    cudaDeviceSynchronize();

    fill<<<1, 64, 0, is_fixed ? second : first>>>(data, 3);
    cudaMemcpyAsync(pinned, data + 60, 16, cudaMemcpyDeviceToHost);
    cudaDeviceSynchronize();

    sum<<<1, 32, 0, first>>>(data, total);
    if (is_fixed) cudaEventRecord(event, first), cudaEventSynchronize(event);
    cudaFreeAsync(data, second);
    cudaDeviceSynchronize();
}
