// Blurs a signal with five taps. Each block stages its samples, and a halo on both sides, in shared memory.

constexpr int BLOCK = 64;
constexpr int RADIUS = 2;

__constant__ float weights[2 * RADIUS + 1] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};

// Past either end, the signal repeats its edge.
__device__ float sample(const float *signal, int at, int n)
{
    int clamped = min(max(at, 0), n - 1);
    return signal[clamped];
}

__global__ void blur(const float *signal, float *blurred, int n)
{
    __shared__ float tile[BLOCK + 2 * RADIUS];
    int t = threadIdx.x;
    int i = blockIdx.x * BLOCK + t;

    tile[t + RADIUS] = sample(signal, i, n);
    __syncthreads();
    if (t < RADIUS) {
        tile[t] = sample(signal, i - RADIUS, n);
        tile[t + BLOCK + RADIUS] = sample(signal, i + BLOCK, n);
    }

    float sum = 0;
    for (int tap = 0; tap <= 2 * RADIUS; tap++) {
        float neighbour = tile[t + tap];
        sum += weights[tap] * neighbour;
    }
    if (i < n) {
        blurred[i] = sum;
    }
}
