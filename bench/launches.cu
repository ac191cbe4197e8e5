// What `lanewise run` adds to launches that it does not keep. Build it with `nvcc -G`, and run it with and without.

#include <chrono>
#include <cstdio>

__global__ void spin(unsigned long long *ends, unsigned long long nanoseconds)
{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    } while (now - start < nanoseconds);
    ends[threadIdx.x] = now;
}

static void time_launches(const char *what, int count, bool waits, unsigned long long *ends)
{
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; ++i) {
        spin<<<1, 32>>>(ends, 1'000'000);
        if (waits) {
            cudaDeviceSynchronize();
        }
    }
    cudaDeviceSynchronize();
    std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
    printf("%-32s %.4f ms a launch\n", what, taken.count() / count);
}

int main()
{
    unsigned long long *ends;
    cudaMalloc(&ends, 1 << 20);
    time_launches("launch 1", 1, true, ends);
    time_launches("the next 1000, waiting for each", 1000, true, ends);
    time_launches("1000 more, waiting for each", 1000, true, ends);
    time_launches("1000 more, queued", 1000, false, ends);
}
