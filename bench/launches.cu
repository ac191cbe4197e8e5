// What `lanewise run` adds to launches that it does not keep. Build it with `nvcc -G`, and run it with and without.
// Its arguments are the buffer's MiB, the kernel's microseconds, and the launches in each round.

#include <chrono>
#include <cstdio>
#include <cstdlib>

__global__ void spin(unsigned long long *ends, unsigned long long nanoseconds)
{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    } while (now - start < nanoseconds);
    ends[threadIdx.x] = now;
}

static void time_launches(const char *what, int count, bool waits, unsigned long long *ends, unsigned long long nanoseconds)
{
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; ++i) {
        spin<<<1, 32>>>(ends, nanoseconds);
        if (waits) {
            cudaDeviceSynchronize();
        }
    }
    cudaDeviceSynchronize();
    std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
    printf("%-32s %.4f ms a launch\n", what, taken.count() / count);
}

int main(int count, char **words)
{
    size_t bytes = (count > 1 ? atol(words[1]) : 1) << 20;
    unsigned long long *ends, nanoseconds = 1000 * (count > 2 ? atol(words[2]) : 1000);
    int launches = count > 3 ? atoi(words[3]) : 1000;
    cudaMalloc(&ends, bytes);
    time_launches("launch 1", 1, true, ends, nanoseconds);
    time_launches("the next, waiting for each", launches, true, ends, nanoseconds);
    time_launches("more, waiting for each", launches, true, ends, nanoseconds);
    time_launches("more, queued", launches, false, ends, nanoseconds);
}
