/* libmvec: the vector functions that GCC calls from loops under -ffast-math.
 *
 * Each calls glibc's own where it has it, and else the scalar function for each element. The letter in a name says in
 * which registers the vectors are passed, and the number is that of their elements. */
#include "compat.h"
#include <math.h>

static void *in_libmvec(const char *name) {
    void *library = dlopen("libmvec.so.1", RTLD_LAZY);
    return library ? dlsym(library, name) : NULL;
}

#define VECTOR(type, lanes) type __attribute__((vector_size(lanes * sizeof(type))))

#define FUNCTION(name, instructions, type, lanes, parameters, arguments, element)        \
    __attribute__((target(instructions))) VECTOR(type, lanes) sitewheels_##name parameters { \
        __typeof__(&sitewheels_##name) native = FIND_ONCE(name, in_libmvec(#name));      \
        if (native) return native arguments;                                             \
        for (int lane = 0; lane < lanes; lane++) x[lane] = element;                      \
        return x;                                                                        \
    }
#define UNARY(scalar, letter, instructions, type, lanes) \
    FUNCTION(_ZGV##letter##N##lanes##v_##scalar, instructions, type, lanes, (VECTOR(type, lanes) x), (x), scalar(x[lane]))
#define BINARY(scalar, letter, instructions, type, lanes)                                \
    FUNCTION(_ZGV##letter##N##lanes##vv_##scalar, instructions, type, lanes,             \
             (VECTOR(type, lanes) x, VECTOR(type, lanes) y), (x, y), scalar(x[lane], y[lane]))

#define ALL_WIDTHS(KIND, scalar)                                                         \
    KIND(scalar, b, "sse2", double, 2) KIND(scalar##f, b, "sse2", float, 4)              \
    KIND(scalar, c, "avx", double, 4) KIND(scalar##f, c, "avx", float, 8)                \
    KIND(scalar, d, "avx2", double, 4) KIND(scalar##f, d, "avx2", float, 8)              \
    KIND(scalar, e, "avx512f", double, 8) KIND(scalar##f, e, "avx512f", float, 16)

ALL_WIDTHS(UNARY, acos) ALL_WIDTHS(UNARY, acosh) ALL_WIDTHS(UNARY, asin) ALL_WIDTHS(UNARY, asinh)
ALL_WIDTHS(UNARY, atan) ALL_WIDTHS(UNARY, atanh) ALL_WIDTHS(UNARY, cbrt) ALL_WIDTHS(UNARY, cos)
ALL_WIDTHS(UNARY, cosh) ALL_WIDTHS(UNARY, erf) ALL_WIDTHS(UNARY, erfc) ALL_WIDTHS(UNARY, exp)
ALL_WIDTHS(UNARY, exp10) ALL_WIDTHS(UNARY, exp2) ALL_WIDTHS(UNARY, expm1) ALL_WIDTHS(UNARY, log)
ALL_WIDTHS(UNARY, log10) ALL_WIDTHS(UNARY, log1p) ALL_WIDTHS(UNARY, log2) ALL_WIDTHS(UNARY, sin)
ALL_WIDTHS(UNARY, sinh) ALL_WIDTHS(UNARY, tan) ALL_WIDTHS(UNARY, tanh)
ALL_WIDTHS(BINARY, atan2) ALL_WIDTHS(BINARY, hypot) ALL_WIDTHS(BINARY, pow)
