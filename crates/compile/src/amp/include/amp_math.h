// fast_math and precise_math, on NVIDIA's libdevice. Both are precise here. On the host they are <cmath>'s.
#pragma once

#include <cmath>

#include "amp.h"

#define __AMP_UNARY(X) X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cbrt) X(ceil) X(cos) X(cosh) X(erf) X(erfc) \
    X(exp) X(exp2) X(expm1) X(fabs) X(floor) X(log) X(log10) X(log1p) X(log2) X(logb) X(nearbyint) X(round) X(sin)      \
    X(sinh) X(sqrt) X(tan) X(tanh) X(tgamma) X(trunc)
#define __AMP_BINARY(X) X(atan2) X(copysign) X(fdim) X(fmax) X(fmin) X(fmod) X(hypot) X(nextafter) X(pow) X(remainder)
// These are not in <cmath>.
#define __AMP_EXTRA(X) X(cospi) X(erfcinv) X(erfinv) X(exp10) X(rcbrt) X(rsqrt) X(sinpi)

// `parameters` may use T, which is float or double.
#define __AMP_FORM(Type, Result, name, target, parameters, arguments)                                                  \
    namespace name##_of_##Type {                                                                                       \
    typedef Type T;                                                                                                    \
    extern "C" __device__ Result __nv_##target parameters;                                                             \
    __AMP_KERNEL Result name parameters { return __nv_##target arguments; }                                            \
    }                                                                                                                  \
    using name##_of_##Type::name;
#define __AMP_FUNCTION(Result, name, parameters, arguments)                                                            \
    __AMP_FORM(float, Result, name##f, name##f, parameters, arguments)                                                 \
    __AMP_FORM(float, Result, name, name##f, parameters, arguments)                                                    \
    __AMP_DOUBLE(Result, name, parameters, arguments)
#define __AMP_STANDARD(Result, name, parameters, arguments)                                                            \
    using std::name;                                                                                                   \
    using ::name##f;                                                                                                   \
    __AMP_FUNCTION(Result, name, parameters, arguments)

#define __AMP_ONE(name) __AMP_STANDARD(T, name, (T x), (x))
#define __AMP_TWO(name) __AMP_STANDARD(T, name, (T x, T y), (x, y))
#define __AMP_OWN(name) __AMP_FUNCTION(T, name, (T x), (x))

#define __AMP_TEST(name)                                                                                               \
    using std::name;                                                                                                   \
    __AMP_KERNEL int name(float x) { return __builtin_##name(x); }                                                     \
    __AMP_KERNEL int name(double x) { return __builtin_##name(x); }

#define __AMP_MATH                                                                                                     \
    __AMP_UNARY(__AMP_ONE)                                                                                             \
    __AMP_BINARY(__AMP_TWO)                                                                                            \
    __AMP_EXTRA(__AMP_OWN)                                                                                             \
    __AMP_STANDARD(T, fma, (T x, T y, T z), (x, y, z))                                                                 \
    __AMP_STANDARD(T, frexp, (T x, int *exponent), (x, exponent))                                                      \
    __AMP_STANDARD(T, ldexp, (T x, int exponent), (x, exponent))                                                       \
    __AMP_STANDARD(T, scalbn, (T x, int exponent), (x, exponent))                                                      \
    __AMP_STANDARD(T, modf, (T x, T *whole), (x, whole))                                                               \
    __AMP_STANDARD(T, remquo, (T x, T y, int *quotient), (x, y, quotient))                                             \
    __AMP_STANDARD(int, ilogb, (T x), (x))                                                                             \
    __AMP_FUNCTION(void, sincos, (T x, T *sine, T *cosine), (x, sine, cosine))                                         \
    __AMP_TEST(isfinite) __AMP_TEST(isinf) __AMP_TEST(isnan) __AMP_TEST(isnormal) __AMP_TEST(signbit)                  \
    __AMP_KERNEL int signbitf(float x) { return __builtin_signbit(x); }

// fast_math has only floats, so that an integer or a double converts to one without ambiguity.
namespace Concurrency::fast_math {
#define __AMP_DOUBLE(Result, name, parameters, arguments)
__AMP_MATH
#undef __AMP_DOUBLE
}

namespace Concurrency::precise_math {
#define __AMP_DOUBLE(Result, name, parameters, arguments) __AMP_FORM(double, Result, name, name, parameters, arguments)
__AMP_MATH
namespace parts {
__AMP_OWN(lgamma) __AMP_OWN(normcdf) __AMP_OWN(normcdfinv)
}
#undef __AMP_DOUBLE

#define __AMP_DERIVED(T, suffix)                                                                                       \
    __AMP_KERNEL T phi##suffix(T x) { return parts::normcdf(x); }                                                      \
    __AMP_KERNEL T probit##suffix(T x) { return parts::normcdfinv(x); }                                                \
    __AMP_KERNEL T tanpi##suffix(T x) { return sinpi(x) / cospi(x); }                                                  \
    __AMP_KERNEL T scalb##suffix(T x, T exponent) { return scalbn(x, int(exponent)); }                                 \
    __AMP_KERNEL T lgamma##suffix(T x, int *sign) { return *sign = x < 0 && sinpi(x) < 0 ? -1 : 1, parts::lgamma(x); }
__AMP_DERIVED(float, f) __AMP_DERIVED(float, ) __AMP_DERIVED(double, )
#undef __AMP_DERIVED

__AMP_KERNEL double nan(int) { return __builtin_nan(""); }
__AMP_KERNEL float nanf(int) { return __builtin_nanf(""); }
using std::fpclassify;
__AMP_KERNEL int fpclassify(float x) { return __builtin_fpclassify(FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO, x); }
__AMP_KERNEL int fpclassify(double x) { return __builtin_fpclassify(FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO, x); }
}
