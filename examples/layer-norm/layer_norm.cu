// Normalises each row to mean 0 and variance 1, with one warp to a row.

__device__ float warp_sum(float value)
{
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, distance);
    }
    return value;
}

__global__ void layer_norm(const float *rows, float *normalised, int width)
{
    const float *row = rows + blockIdx.x * width;
    float sum = 0, squares = 0;
    for (int column = threadIdx.x; column < width; column += warpSize) {
        float x = row[column];
        sum += x;
        squares += x * x;
    }
    float mean = warp_sum(sum) / width;
    float mean_square = warp_sum(squares) / width;

    float variance = mean_square - mean * mean;
    float scale = rsqrtf(variance + 1e-5f);
    for (int column = threadIdx.x; column < width; column += warpSize) {
        normalised[blockIdx.x * width + column] = (row[column] - mean) * scale;
    }
}
