// One kernel for each rule of OpenCL's memory model. Each breaks its rule unless `fixed` is set.
#define T get_local_id(0)

kernel void atomic_of_group_scope(global int *out, int fixed) {
    global atomic_int *count = (global atomic_int *)out;
    if (fixed) atomic_fetch_add_explicit(count, 1, memory_order_relaxed, memory_scope_device);
    else atomic_fetch_add_explicit(count, 1, memory_order_relaxed, memory_scope_work_group); // race
}
kernel void shuffle_orders_nothing(global int *out, int fixed) {
    local int tile[64];
    tile[T] = T; // race
    int first = sub_group_broadcast((int)T, 0);
    if (fixed) sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = tile[first]; // race
}
kernel void barrier_of_another_sub_group(global int *out, int fixed) {
    local int tile[64];
    tile[T] = T; // race
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = tile[T ^ (fixed ? 8 : 16)]; // race
}
kernel void copy_with_no_wait(global int *out, int fixed) {
    local int tile[64];
    event_t copied = async_work_group_copy(tile, out + 256, 64, 0);
    if (fixed) wait_group_events(1, &copied); else barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = tile[63 - T]; // in-flight
}
kernel void wait_for_another_event(global int *out, int fixed) {
    local int first[64], second[64];
    event_t copied[2] = {async_work_group_copy(first, out + 256, 64, 0), async_work_group_copy(second, out + 320, 64, 0)};
    wait_group_events(1 + fixed, copied);
    out[get_global_id(0)] = first[T] + second[T]; // in-flight
}
kernel void copy_of_differing_lengths(global int *out, int fixed) {
    local int tile[64];
    event_t copied = async_work_group_copy(tile, out + 256, fixed || T ? 64 : 32, 0); // uneven-copy
    wait_group_events(1, &copied);
}
