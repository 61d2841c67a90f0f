/* Prints what the corrected mathematical functions and libmvec give, for special and seeded arguments. Each line is
 * a function's name, its precision in bits, its two arguments and the two parts of its result. */
#define _GNU_SOURCE
#include <complex.h>
#include <math.h>
#include <stdio.h>

typedef long double real;
static unsigned long state;
static double uniform(void) { return ((state = state * 6364136223846793005UL + 1442695040888963407UL) >> 11) * 0x1p-53; }

static const real SPECIAL[] = {0.0, -0.0, 1, -1, 2, -2, 0.5, INFINITY, -INFINITY, NAN};
enum { SPECIALS = sizeof SPECIAL / sizeof *SPECIAL, CASES = 500 };

static real any_number(int most_exponent) {
    double kind = uniform(), sign = uniform() < 0.5 ? -1 : 1;
    if (kind < 0.1) return SPECIAL[(int)(uniform() * SPECIALS)];
    if (kind < 0.4) return sign * uniform() * 10;
    if (kind < 0.5) return sign * uniform() * 180;
    if (kind < 0.65) return sign * (1 + ldexpl(uniform() - 0.5, -uniform() * 60));
    if (kind < 0.7) return sign * ldexpl(1 + uniform(), most_exponent);
    return sign * ldexpl(1 + uniform(), (2 * uniform() - 1) * (kind < 0.85 ? 70 : most_exponent));
}

static void arguments(int number, int most_exponent, real *x, real *y) {
    if (number < SPECIALS * SPECIALS) {
        *x = SPECIAL[number / SPECIALS], *y = SPECIAL[number % SPECIALS];
    } else if (number % 5 == 0) { /* on the unit circle */
        real t = 8 * uniform() - 4;
        *x = (1 - t * t) / (1 + t * t), *y = 2 * t / (1 + t * t);
    } else {
        *x = any_number(most_exponent), *y = any_number(most_exponent);
    }
}

#define SHOW(name, bits, x, y, result) \
    printf("%s %d %La %La %.24Le %.24Le\n", name, bits, (real)(x), (real)(y), (real)__real__(result), (real)__imag__(result))
#define TRY(name, type, bits, most_exponent, call)                  \
    for (int number = 0; number < CASES; number++) {                \
        real wide_x, wide_y;                                        \
        arguments(number, most_exponent, &wide_x, &wide_y);         \
        type x = wide_x, y = wide_y;                                \
        type complex z = __builtin_complex(x, y), result = call;    \
        SHOW(#name, bits, x, y, result);                            \
    }
#define FLOAT(name, ...) TRY(name, float, 24, 127, name(__VA_ARGS__))
#define DOUBLE(name, ...) TRY(name, double, 53, 1023, name(__VA_ARGS__))
#define LONG(name, ...) TRY(name, long double, 64, 16383, name(__VA_ARGS__))
#define ALL(name, ...) FLOAT(name##f, __VA_ARGS__) DOUBLE(name, __VA_ARGS__) LONG(name##l, __VA_ARGS__)

#define VECTOR(type, lanes) type __attribute__((vector_size(lanes * sizeof(type))))
#define TRY_VECTOR(name, instructions, type, bits, lanes)                                                   \
    __attribute__((target(instructions))) VECTOR(type, lanes) name(VECTOR(type, lanes), VECTOR(type, lanes)); \
    __attribute__((target(instructions), constructor)) static void try_##name(void) {                       \
        __builtin_cpu_init();                                                                               \
        if (!__builtin_cpu_supports(instructions)) return;                                                  \
        VECTOR(type, lanes) x, y;                                                                           \
        for (int lane = 0; lane < lanes; lane++) x[lane] = 0.15 + 0.11 * lane, y[lane] = 3 - 0.4 * lane;    \
        VECTOR(type, lanes) result = name(x, y);                                                            \
        for (int lane = 0; lane < lanes; lane++) SHOW(#name, bits, x[lane], y[lane], result[lane]);         \
    }
#define WIDTHS(name)                                                                                        \
    TRY_VECTOR(_ZGVbN2##name, "sse2", double, 53, 2) TRY_VECTOR(_ZGVbN4##name##f, "sse2", float, 24, 4)     \
    TRY_VECTOR(_ZGVcN4##name, "avx", double, 53, 4) TRY_VECTOR(_ZGVcN8##name##f, "avx", float, 24, 8)       \
    TRY_VECTOR(_ZGVdN4##name, "avx2", double, 53, 4) TRY_VECTOR(_ZGVdN8##name##f, "avx2", float, 24, 8)     \
    TRY_VECTOR(_ZGVeN8##name, "avx512f", double, 53, 8) TRY_VECTOR(_ZGVeN16##name##f, "avx512f", float, 24, 16)

WIDTHS(v_acos) WIDTHS(v_acosh) WIDTHS(v_asin) WIDTHS(v_asinh) WIDTHS(v_atan) WIDTHS(v_atanh) WIDTHS(v_cbrt)
WIDTHS(v_cos) WIDTHS(v_cosh) WIDTHS(v_erf) WIDTHS(v_erfc) WIDTHS(v_exp) WIDTHS(v_exp10) WIDTHS(v_exp2)
WIDTHS(v_expm1) WIDTHS(v_log) WIDTHS(v_log10) WIDTHS(v_log1p) WIDTHS(v_log2) WIDTHS(v_sin) WIDTHS(v_sinh)
WIDTHS(v_tan) WIDTHS(v_tanh) WIDTHS(vv_atan2) WIDTHS(vv_hypot) WIDTHS(vv_pow)

int main(void) {
    int sign;
    ALL(casin, z) ALL(casinh, z) ALL(cacos, z) ALL(cacosh, z) ALL(catan, z) ALL(catanh, z)
    ALL(clog, z) ALL(clog10, z) ALL(cproj, z)
    FLOAT(tgammaf, x) DOUBLE(tgamma, x) FLOAT(lgammaf, x) DOUBLE(lgamma, x)
    FLOAT(lgammaf_r, x, &sign) DOUBLE(lgamma_r, x, &sign)
    FLOAT(j0f, x) FLOAT(j1f, x) FLOAT(jnf, 1, x) ALL(y0, x)
    FLOAT(y1f, x) DOUBLE(y1, x) FLOAT(ynf, 1, x) DOUBLE(yn, 1, x)
    /* Above 2^16383 these two overflow on 2.17, which is not corrected. */
    TRY(y1l, long double, 64, 16382, y1l(x)) TRY(ynl, long double, 64, 16382, ynl(1, x))
}
