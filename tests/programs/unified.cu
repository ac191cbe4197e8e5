#include <vector>

#include "check.h"

struct Node {
    int value;
    Node *next;
};

__managed__ int visits = 10;
__managed__ float samples[4] = {1, 2, 3, 4};

__global__ void walk(Node *head, int *sum)
{
    for (Node *node = head; node; node = node->next) {
        *sum += node->value;
        node->value = -node->value;
        ++visits;
    }
}

__global__ void twice(float *values) { values[threadIdx.x] *= 2; }

int main()
{
    Node *head = nullptr;
    for (int value = 1; value <= 20; ++value) {
        Node *node;
        CHECK(cudaMallocManaged(&node, sizeof *node));
        *node = {value, head};
        head = node;
    }
    int *sum, *mapped;
    CHECK(cudaHostAlloc(&sum, sizeof *sum, cudaHostAllocMapped));
    CHECK(cudaHostGetDevicePointer(&mapped, sum, 0));
    *sum = 0;
    ++visits;
    walk<<<1, 1>>>(head, mapped);
    CHECK(cudaDeviceSynchronize());
    expect("a managed list", head->next->value == -19);
    expect("pinned memory", *sum == 210);
    expect("a managed variable", visits == 31);

    std::vector<float> own(8, 1.5f);
    float *registered;
    CHECK(cudaHostRegister(own.data(), 32, cudaHostRegisterMapped));
    CHECK(cudaHostGetDevicePointer(&registered, own.data(), 0));
    twice<<<1, 4>>>(samples);
    twice<<<1, 8>>>(registered);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaHostUnregister(own.data()));
    expect("a managed array as an argument", samples[3] == 8);
    expect("registered memory", own[7] == 3);
}
