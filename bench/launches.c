// What `lanewise run` adds to OpenCL launches that it does not keep. Build it with `cc -lOpenCL`, and run it with and
// without. Its argument is the kernel's loop passes; choose them so that a launch takes 1 ms.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const char *SOURCE = "kernel void spin(global uint *ends, int passes) {\n"
                            "    uint x = ends[0];\n"
                            "    while (passes--) x = x * x + 1;\n"
                            "    ends[0] = x;\n"
                            "}\n";

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void time_launches(const char *what, int count, int waits, cl_command_queue queue, cl_kernel spin)
{
    double start = milliseconds();
    for (int i = 0; i < count; ++i) {
        clEnqueueNDRangeKernel(queue, spin, 1, NULL, (size_t[]){1}, (size_t[]){1}, 0, NULL, NULL);
        if (waits) {
            clFinish(queue);
        }
    }
    clFinish(queue);
    printf("%-32s %.4f ms a launch\n", what, (milliseconds() - start) / count);
}

int main(int count, char **words)
{
    cl_platform_id platform;
    cl_device_id device;
    cl_int passes = count > 1 ? atoi(words[1]) : 400000;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    cl_kernel spin = clCreateKernel(program, "spin", NULL);
    cl_mem ends = clCreateBuffer(context, CL_MEM_READ_WRITE, 1 << 20, NULL, NULL);
    if (clSetKernelArg(spin, 0, sizeof ends, &ends) || clSetKernelArg(spin, 1, sizeof passes, &passes)) {
        return puts("there is no OpenCL device"), 1;
    }
    time_launches("launch 1", 1, 1, queue, spin);
    time_launches("the next, waiting for each", 1000, 1, queue, spin);
    time_launches("more, waiting for each", 1000, 1, queue, spin);
    time_launches("more, queued", 1000, 0, queue, spin);
}
