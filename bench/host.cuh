// What a kernel needs to be timed without lanewise. on_gpu.py writes the `main` that uses it.
#include <algorithm>
#include <cstdio>
#include <vector>

template <typename T> struct Buffer {
  std::vector<T> initial;
  T *device;

  Buffer(size_t length, T first, T step) : initial(length) {
    for (size_t i = 0; i < length; i++) initial[i] = first + step * i;
    cudaMalloc(&device, length * sizeof(T));
    reset();
  }

  void reset() { cudaMemcpy(device, initial.data(), initial.size() * sizeof(T), cudaMemcpyHostToDevice); }
  operator T *() const { return device; }
};

// Prints the best time of three in milliseconds, and fails unless the output begins as expected.
template <typename T, typename Launch> int time_kernel(Buffer<T> &output, std::vector<T> expected, Launch launch) {
  cudaEvent_t begun, ended;
  cudaEventCreate(&begun);
  cudaEventCreate(&ended);
  float best = INFINITY, time;
  for (int pass = 0; pass < 3; pass++) {
    output.reset();
    cudaEventRecord(begun);
    launch();
    cudaEventRecord(ended);
    cudaEventSynchronize(ended);
    cudaEventElapsedTime(&time, begun, ended);
    best = std::min(best, time);
  }
  std::vector<T> found(expected.size());
  cudaMemcpy(found.data(), output.device, found.size() * sizeof(T), cudaMemcpyDeviceToHost);
  printf("milliseconds: %f\n", best);
  return found != expected;
}
