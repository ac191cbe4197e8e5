__attribute__((reqd_work_group_size(TILE, TILE, 1)))
kernel void transpose(global const float *from, global float *to, uint2 size)
{
    local float tile[TILE][TILE + 1];
    size_t x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = from[get_global_id(1) * size.x + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    to[(get_group_id(0) * TILE + y) * size.y + get_group_id(1) * TILE + x] = tile[x][y];
}

kernel void row_sums(global const float *rows, constant float4 *weights, global float *sums, uchar quads)
{
    float sum = 0;
    for (int quad = 0; quad < quads; ++quad) sum += dot(vload4(get_global_id(0) * quads + quad, rows), weights[0]);
    sums[get_global_id(0)] = sum;
}

kernel void bump(volatile global int *counter) { atomic_inc(counter); }
