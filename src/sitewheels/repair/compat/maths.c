/* Floating-point functions that compilers call on their own, for rounding, minimum and maximum. */
#include "compat.h"

#define FUNCTIONS(f, real, bits, fraction_bits)                                                          \
    real sitewheels_roundeven##f(real x) {                                                               \
        real size = __builtin_fabs##f(x);                                                                \
        if (!__builtin_isless(size, (real)((bits)1 << fraction_bits))) return x != x ? x + x : x;        \
        bits whole = (bits)size;                                                                         \
        real rest = size - (real)whole;                                                                  \
        return __builtin_copysign##f((real)(whole + (rest > 0.5 || (rest == 0.5 && whole % 2))), x);     \
    }                                                                                                    \
    real sitewheels_fmaximum##f(real x, real y) {                                                        \
        return x != x || y != y ? x + y : x > y || (x == y && !__builtin_signbit(x)) ? x : y;            \
    }                                                                                                    \
    real sitewheels_fminimum##f(real x, real y) {                                                        \
        return x != x || y != y ? x + y : x < y || (x == y && __builtin_signbit(x)) ? x : y;             \
    }                                                                                                    \
    real sitewheels_fmaximum_num##f(real x, real y) { return sitewheels_fmaximum##f(x != x ? y : x, y != y ? x : y); } \
    real sitewheels_fminimum_num##f(real x, real y) { return sitewheels_fminimum##f(x != x ? y : x, y != y ? x : y); } \
    int sitewheels___issignaling##f(real x) {                                                            \
        union { real number; bits pattern; } value = {x};                                                \
        return x != x && !(value.pattern >> (fraction_bits - 1) & 1);                                    \
    }
FUNCTIONS(, double, int64_t, 52)
FUNCTIONS(f, float, int32_t, 23)
