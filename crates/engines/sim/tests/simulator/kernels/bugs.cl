// Each kernel has a bug unless `fixed` is set. A comment names the fault that its line must be blamed for.
__kernel void return_before_a_barrier(__global int *out, int fixed) {
    if (!fixed && get_local_id(0) == 3) return;
    barrier(CLK_LOCAL_MEM_FENCE); // divergent-barrier
}
__kernel void unwritten_component(__global int *out, int fixed) {
    int4 partial;
    partial.x = 1;
    partial.y = 2;
    if (fixed) partial.z = 3;
    int4 copy = partial;
    uchar3 padded;
    padded.x = padded.y = padded.z = 1;
    out[256 + get_local_id(0) + 64] = convert_float3(padded).x;
    ((__global int4 *)out)[16 + get_local_id(0)] = copy;
    out[get_local_id(0)] = max(copy.x, copy.y) + copy.z; // uninitialized
}
__kernel void local_flag_for_global_memory(__global int *out, int fixed) {
    int own = get_local_id(0), mirrored = out[63 - own];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[own] = mirrored + own;
    if (fixed) mem_fence(CLK_GLOBAL_MEM_FENCE);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[64 + own] = out[63 - own]; // race
}
__kernel void global_flag_for_local_memory(__global int *out, int fixed) {
    __local int board[64];
    int own = get_local_id(0);
    board[own] = own;
    if (fixed) barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE); else barrier(CLK_GLOBAL_MEM_FENCE);
    out[own] = board[63 - own]; // race
}
__kernel void global_flag_after_local_atomics(__global int *out, int fixed) {
    __local int count;
    int own = get_local_id(0);
    if (own == 0) count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&count);
    if (fixed) barrier(CLK_LOCAL_MEM_FENCE); else barrier(CLK_GLOBAL_MEM_FENCE);
    if (own == 63) out[0] = count; // race
}
