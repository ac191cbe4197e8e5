// Runs a generated kernel with a host thread for each of a block's threads, and prints each thread's arrivals.
#include <pthread.h>

#include <cstdio>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#define __device__
#define __global__
#define __forceinline__
#define __shared__ static

struct Index {
    unsigned x;
};
thread_local Index threadIdx, blockIdx;
thread_local int depth;
thread_local std::string arrivals;
pthread_barrier_t barrier;

struct Frame {
    Frame() { ++depth; }
    ~Frame() { --depth; }
};

void arrive(int line, const char *function, std::vector<std::pair<const char *, unsigned>> values) {
    arrivals += std::to_string(line) + " " + std::to_string(depth) + " " + function;
    for (auto [name, value] : values) arrivals += std::string(" ") + name + "=" + std::to_string(value);
    arrivals += "\n";
}

void meet() { pthread_barrier_wait(&barrier); }

void atomicAdd(unsigned *total, unsigned value) { __atomic_fetch_add(total, value, __ATOMIC_RELAXED); }

unsigned __shfl_xor_sync(unsigned, unsigned value, unsigned mask) {
    static unsigned offered[N_THREADS];
    meet();
    offered[threadIdx.x] = value;
    meet();
    return offered[threadIdx.x ^ mask];
}

void kernel(unsigned *out, unsigned seed);

int main() {
    pthread_barrier_init(&barrier, nullptr, N_THREADS);
    for (unsigned block = 0; block < N_BLOCKS; ++block) {
        static unsigned out[N_BLOCKS * N_THREADS];
        std::vector<std::thread> threads;
        std::string logs[N_THREADS];
        for (unsigned thread = 0; thread < N_THREADS; ++thread) {
            threads.emplace_back([&, thread] {
                threadIdx.x = thread;
                blockIdx.x = block;
                kernel(out, 41);
                logs[thread] = arrivals;
            });
        }
        for (auto &thread : threads) thread.join();
        for (auto &log : logs) std::puts(log.c_str());
    }
}
