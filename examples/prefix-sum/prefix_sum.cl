// Running totals within each work-group, by doubling the stride.

__kernel void prefix_sum(__global const int *values, __global int *totals, __local int *partial)
{
    int id = get_local_id(0);
    partial[id] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int stride = 1; stride < get_local_size(0); stride *= 2) {
        int earlier = 0;
        if (id >= stride) {
            earlier = partial[id - stride];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        partial[id] += earlier;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    totals[get_global_id(0)] = partial[id];
}
