// Each kernel prints what it was given, so a replay can be compared with the device's own run.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include "check.h"

static const char *SOURCE =
    "typedef struct { char tag; float3 shift; } Settings;\n"
    "kernel void aliased(global int *whole, global const int *part, local int *staged, Settings settings, global int *spare) {\n"
    "    staged[get_local_id(0)] = 2 * get_global_id(0);\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    if (get_global_id(0) != 5) return;\n"
    "    whole[65] += staged[1];\n"
    "    printf(\"aliased %d %d %.1f %d\\n\", part[1], settings.tag, settings.shift.z, spare == 0);\n"
    "}\n"
    "kernel void sampled(read_only image2d_t picture, sampler_t how) {\n"
    "    printf(\"sampled %.2f\\n\", read_imagef(picture, how, (float2)(1.0f, 1.5f)).y);\n"
    "}\n"
    "kernel void chained(global ulong *head) { printf(\"chained %d\\n\", *(global int *)*head + OFFSET); }\n";
// This one only writes, since NVIDIA's driver crashes in clCreateKernel if a linked program calls printf.
static const char *LINKED = "#include \"twice.h\"\nkernel void linked(global int *whole) { whole[65] = twice(HALF); }\n";
static const char *HEADER = "int twice(int value);\n", *HELPER = "int twice(int value) { return 2 * value; }\n";

int main(void)
{
    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    const char *header_name = "twice.h";
    cl_program header = clCreateProgramWithSource(context, 1, &HEADER, NULL, NULL);
    cl_program parts[] = {clCreateProgramWithSource(context, 1, &LINKED, NULL, NULL),
                          clCreateProgramWithSource(context, 1, &HELPER, NULL, NULL)};
    CHECK(clCompileProgram(parts[0], 1, &device, "-D HALF=15", 1, &header, &header_name, NULL, NULL));
    CHECK(clCompileProgram(parts[1], 1, &device, NULL, 0, NULL, NULL, NULL, NULL));
    cl_kernel linked = clCreateKernel(clLinkProgram(context, 1, &device, NULL, 2, parts, NULL, NULL, NULL), "linked", NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    CHECK(clBuildProgram(program, 1, &device, "-D OFFSET=3", NULL, NULL));

    int numbers[256] = {0};
    struct { cl_char tag; cl_float3 shift; } settings = {9, {{1, 2, 3}}};
    cl_mem whole = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR | CL_MEM_HOST_NO_ACCESS, sizeof numbers, numbers, NULL);
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){256, 256}, NULL);
    CHECK(clSetKernelArg(linked, 0, sizeof whole, &whole));
    CHECK(clEnqueueNDRangeKernel(queue, linked, 1, NULL, (size_t[]){1}, NULL, 0, NULL, NULL));
    cl_kernel aliased = clCreateKernel(program, "aliased", NULL);
    CHECK(clSetKernelArg(aliased, 0, sizeof whole, &whole));
    CHECK(clSetKernelArg(aliased, 1, sizeof part, &part));
    CHECK(clSetKernelArg(aliased, 2, 16, NULL));
    CHECK(clSetKernelArg(aliased, 3, sizeof settings, &settings));
    CHECK(clSetKernelArg(aliased, 4, sizeof(cl_mem), NULL));
    CHECK(clEnqueueNDRangeKernel(queue, aliased, 1, (size_t[]){5}, (size_t[]){8}, (size_t[]){4}, 0, NULL, NULL));

    float pixels[2][2][4] = {{{0}, {0}}, {{0, 1}, {0, 2}}};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 2, 2};
    cl_mem picture = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &(cl_image_format){CL_RGBA, CL_FLOAT}, &shape, pixels, NULL);
    cl_sampler_properties modes[] = {CL_SAMPLER_NORMALIZED_COORDS, 0, CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR, 0};
    cl_sampler how = clCreateSamplerWithProperties(context, modes, NULL);
    cl_kernel sampled = clCreateKernel(program, "sampled", NULL);
    CHECK(clSetKernelArg(sampled, 0, sizeof picture, &picture));
    CHECK(clSetKernelArg(sampled, 1, sizeof how, &how));
    CHECK(clEnqueueNDRangeKernel(queue, sampled, 1, NULL, (size_t[]){1}, NULL, 0, NULL, NULL));

    int *target = clSVMAlloc(context, CL_MEM_READ_WRITE, 4, 0), **head = clSVMAlloc(context, CL_MEM_READ_WRITE, 8, 0);
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, target, &(int){39}, 4, 0, NULL, NULL));
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, head, &target, 8, 0, NULL, NULL));
    cl_kernel chained = clCreateKernel(program, "chained", NULL);
    CHECK(clSetKernelArgSVMPointer(chained, 0, head));
    CHECK(clEnqueueNDRangeKernel(queue, chained, 1, NULL, (size_t[]){1}, NULL, 0, NULL, NULL));
    CHECK(clFinish(queue));
}
