// Follows bench/sgemm.cu. Prints its best kernel time of three in milliseconds, and fails if the product is wrong.
#include <algorithm>
#include <cstdio>
#include <vector>

static float *filled(size_t count, float value) {
  float *buffer;
  cudaMalloc(&buffer, count * sizeof(float));
  cudaMemcpy(buffer, std::vector<float>(count, value).data(), count * sizeof(float), cudaMemcpyHostToDevice);
  return buffer;
}

int main(int, char **arguments) {
  int n = atoi(arguments[1]);
  std::vector<float> product((size_t)n * n);
  float *a = filled(product.size(), 1), *b = filled(product.size(), 2), *c = filled(product.size(), 0);
  cudaEvent_t begun, ended;
  cudaEventCreate(&begun);
  cudaEventCreate(&ended);
  float best = INFINITY;
  for (int pass = 0; pass < 3; pass++) {
    cudaEventRecord(begun);
    sgemm<<<dim3(n / TILE, n / TILE), dim3(TILE, TILE)>>>(a, b, c, n);
    cudaEventRecord(ended);
    cudaEventSynchronize(ended);
    float time;
    cudaEventElapsedTime(&time, begun, ended);
    best = std::min(best, time);
  }
  cudaMemcpy(product.data(), c, product.size() * sizeof(float), cudaMemcpyDeviceToHost);
  printf("%f\n", best);
  return !std::all_of(product.begin(), product.end(), [=](float value) { return value == 2.0f * n; });
}
