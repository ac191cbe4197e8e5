// PyTorch and CuPy carve their arrays out of a few large allocations. Their allocators say where each one ends.

#pragma once

#include "driver.h"

#define PYTHON(Result, name, ...) ((Result(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))

// For each block: its address, its size, and how much of it is the tensor. A free one may still be in a launch.
static const char TORCH_BLOCKS[] =
    "__import__('array').array('Q', [word for segment in __import__('torch').cuda.memory_snapshot()"
    " for block in segment['blocks'] for word in (block['address'], block['size'],"
    " block['requested_size' if block['state'] == 'active_allocated' else 'size'])]).tobytes()";
static const char CUPY_BLOCKS[] = "__import__('sys').modules['lanewise_python.capture.wrappers'].pools()";

static int has_torch(void) {
    void *allocator = dlopen("libc10_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    return allocator && !dlclose(allocator);
}

// lanewise's Python package sets this once it follows CuPy's pool.
static int has_cupy(void) { return getenv("LANEWISE_POOLS") != NULL; }

// A thread that Python does not know might never be given the interpreter.
static int has_pools(void) {
    if (!has_torch() && !has_cupy()) return 0;
    __auto_type is_initialized = PYTHON(int, Py_IsInitialized, void);
    return is_initialized && is_initialized() && PYTHON(void *, PyGILState_GetThisThreadState, void)();
}

static int is_wanted(const char *kernel, int is_recorded) {
    link_begin("wanted");
    put_text(kernel), put_word(is_recorded);
    link_await();
    int answer = get_word();
    link_end();
    return answer;
}

// The line is taken only after the interpreter, since another thread may hold that and wait for the line.
static void tell_blocks(const char *expression) {
    enum { EXPRESSION = 258 };
    int state = PYTHON(int, PyGILState_Ensure, void)();
    void *pending[3];
    PYTHON(void, PyErr_Fetch, void **, void **, void **)(&pending[0], &pending[1], &pending[2]);
    void *names = PYTHON(void *, PyDict_New, void)();
    void *blocks = PYTHON(void *, PyRun_String, const char *, int, void *, void *)(expression, EXPRESSION, names, names);
    if (blocks) {
        link_begin("pools");
        put_bytes(PYTHON(char *, PyBytes_AsString, void *)(blocks), PYTHON(ssize_t, PyBytes_Size, void *)(blocks));
        link_end();
    }
    PYTHON(void, Py_DecRef, void *)(blocks);
    PYTHON(void, Py_DecRef, void *)(names);
    PYTHON(void, PyErr_Restore, void *, void *, void *)(pending[0], pending[1], pending[2]);
    PYTHON(void, PyGILState_Release, int)(state);
}

static void tell_pools(void) {
    if (has_torch()) tell_blocks(TORCH_BLOCKS);
    if (has_cupy()) tell_blocks(CUPY_BLOCKS);
}
