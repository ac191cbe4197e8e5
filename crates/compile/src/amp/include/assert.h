// Microsoft's preprocessor lets an assertion have a message after its condition, and ignores it.
#include_next <assert.h>

#ifndef __AMP_ASSERT_DECLARED
#define __AMP_ASSERT_DECLARED
extern "C" __device__ void __assertfail(const char *condition, const char *file, unsigned line, const char *function, size_t letter_bytes);
__AMP_KERNEL void __assert_fail(const char *condition, const char *file, unsigned line, const char *function) {
    __assertfail(condition, file, line, function, 1);
}
#endif

#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(condition, ...) (static_cast<bool>(condition) ? void(0) : __assert_fail(#condition, __FILE__, __LINE__, __func__))
#endif
