// Multiplies square matrices a tile at a time.

template <typename T, int TILE>
__global__ void matmul(const T *a, const T *b, T *product, int n)
{
    __shared__ T left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y;
    int column = blockIdx.x * TILE + x;

    T sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
        right[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++) {
            sum += left[y][k] * right[k][x];
        }
        __syncthreads();
    }
    if (row < n && column < n) {
        product[row * n + column] = sum;
    }
}

template __global__ void matmul<float, 16>(const float *, const float *, float *, int);
