// Options with quotes, parts that are compiled with different ones, and launches that never run.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>

static cl_context context;
static cl_command_queue queue;

static cl_program from(const char *text) { return clCreateProgramWithSource(context, 1, &text, NULL, NULL); }

static void run(cl_program program, const char *name) {
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    cl_mem out = clCreateBuffer(context, 0, 64 * sizeof(int), NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof out, &out);
    size_t none = 0, all = 64, group = 32, too_large = 1 << 20;
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &none, &group, 0, NULL, NULL);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &too_large, &too_large, 0, NULL, NULL);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &all, &group, 0, NULL, NULL);
    int first;
    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL);
    printf("%s %d\n", name, first);
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);

    cl_program quoted = from("kernel void quoted(global int *out) { out[get_global_id(0)] = V; }");
    clBuildProgram(quoted, 1, &device, "-DV='a'", NULL, NULL);
    run(quoted, "quoted");

    cl_program parts[] = {
        from("int tens(void) { return 10 * V; }"),
        from("int tens(void);\nkernel void linked(global int *out) { out[get_global_id(0)] = tens() + V; }"),
    };
    clCompileProgram(parts[0], 1, &device, "-DV=1", 0, NULL, NULL, NULL, NULL);
    clCompileProgram(parts[1], 1, &device, "-DV=2", 0, NULL, NULL, NULL, NULL);
    run(clLinkProgram(context, 1, &device, "", 2, parts, NULL, NULL, NULL), "linked");
}
