// Step 60 writes far outside a buffer, which has as many spare mebibytes as the argument says.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include "check.h"

static const char *SOURCE = "kernel void mark(global int *marks, long at) { marks[at] = 1; }\n";

int main(int count, char **words)
{
    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    cl_kernel mark = clCreateKernel(program, "mark", NULL);
    cl_mem marks = clCreateBuffer(context, CL_MEM_READ_WRITE, 400 + ((size_t)atoi(words[count - 1]) << 20), NULL, NULL);
    CHECK(clSetKernelArg(mark, 0, sizeof marks, &marks));
    for (cl_long step = 1; step < 100; ++step) {
        cl_event done;
        CHECK(clSetKernelArg(mark, 1, sizeof step, step == 60 ? &(cl_long){1l << 46} : &step));
        CHECK(clEnqueueNDRangeKernel(queue, mark, 1, NULL, (size_t[]){1}, NULL, 0, NULL, &done));
        CHECK(clWaitForEvents(1, &done));
        CHECK(clReleaseEvent(done));
    }
}
