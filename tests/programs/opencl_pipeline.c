// Course code: kernels from the file that the argument names, two queues joined by events, and mapped memory.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <string.h>

#include "check.h"

enum { WIDTH = 16, HEIGHT = 8 };

static cl_kernel named(const char *wanted, cl_kernel *kernels)
{
    for (char name[64];; ++kernels) {
        CHECK(clGetKernelInfo(*kernels, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
        if (!strcmp(name, wanted)) return *kernels;
    }
}

int main(int count, char **words)
{
    static char text[4096];
    const char *source = text;
    size_t length = fread(text, 1, sizeof text, fopen(words[count - 1], "rb"));
    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    cl_context_properties on_platform[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    cl_context context = clCreateContextFromType(on_platform, CL_DEVICE_TYPE_DEFAULT, NULL, NULL, NULL);
    CHECK(clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL));
    cl_command_queue timed = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    cl_command_queue loose = clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, &length, NULL);
    cl_kernel kernels[3];
    CHECK(clBuildProgram(program, 0, NULL, "-DTILE=4 -cl-mad-enable -cl-fast-relaxed-math -Werror -cl-std=CL1.2", NULL, NULL));
    CHECK(clCreateKernelsInProgram(program, 3, kernels, NULL));
    CHECK(clReleaseProgram(program));

    float weights[4] = {1, 1, 1, 1}, sums[WIDTH] = {0};
    cl_mem from = clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_ALLOC_HOST_PTR, 4 * WIDTH * HEIGHT, NULL, NULL);
    cl_mem rows = clCreateBuffer(context, CL_MEM_READ_WRITE, 4 * WIDTH * HEIGHT, NULL, NULL);
    cl_mem weighing = clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, sizeof weights, weights, NULL);
    cl_mem results = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof sums, NULL, NULL);
    float *mapped = clEnqueueMapBuffer(timed, from, CL_TRUE, CL_MAP_WRITE, 0, 4 * WIDTH * HEIGHT, 0, NULL, NULL, NULL);
    for (int at = 0; at < WIDTH * HEIGHT; ++at) mapped[at] = at;
    CHECK(clEnqueueUnmapMemObject(timed, from, mapped, 0, NULL, NULL));

    cl_event turned, summed;
    cl_kernel transpose = named("transpose", kernels), row_sums = named("row_sums", kernels), bump = named("bump", kernels);
    CHECK(clSetKernelArg(transpose, 0, sizeof from, &from) || clSetKernelArg(transpose, 1, sizeof rows, &rows));
    CHECK(clSetKernelArg(transpose, 2, sizeof(cl_uint2), &(cl_uint2){{WIDTH, HEIGHT}}));
    CHECK(clEnqueueNDRangeKernel(timed, transpose, 2, NULL, (size_t[]){WIDTH, HEIGHT}, (size_t[]){4, 4}, 0, NULL, &turned));
    CHECK(clFlush(timed) || clReleaseMemObject(from));
    CHECK(clSetKernelArg(row_sums, 0, sizeof rows, &rows) || clSetKernelArg(row_sums, 1, sizeof weighing, &weighing));
    CHECK(clSetKernelArg(row_sums, 2, sizeof results, &results) || clSetKernelArg(row_sums, 3, 1, &(cl_uchar){HEIGHT / 4}));
    CHECK(clEnqueueNDRangeKernel(loose, row_sums, 1, NULL, (size_t[]){WIDTH}, NULL, 1, &turned, &summed));
    CHECK(clEnqueueReadBuffer(loose, results, CL_TRUE, 0, sizeof sums, sums, 1, &summed, NULL));
    expect("two queues", sums[0] == 448 && sums[15] == 568);
    cl_ulong start, end;
    CHECK(clGetEventProfilingInfo(turned, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    CHECK(clGetEventProfilingInfo(turned, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    expect("profiling", start <= end);

    // The later launches wait for an event that this thread sets only after it has queued them.
    cl_int total = 0;
    cl_mem counter = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof total, NULL, NULL);
    CHECK(clEnqueueFillBuffer(timed, counter, &total, sizeof total, 0, sizeof total, 0, NULL, NULL));
    CHECK(clSetKernelArg(bump, 0, sizeof counter, &counter) || clEnqueueTask(timed, bump, 0, NULL, NULL));
    cl_event gate = clCreateUserEvent(context, NULL);
    for (int pass = 0; pass < 40; ++pass) CHECK(clEnqueueTask(timed, bump, 1, &gate, NULL));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clEnqueueReadBuffer(timed, counter, CL_TRUE, 0, sizeof total, &total, 0, NULL, NULL));
    expect("a gate", total == 41);
}
