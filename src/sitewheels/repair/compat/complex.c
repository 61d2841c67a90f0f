/* Complex functions that old releases compute wrongly. All are computed as long double, and rounded once.
 *
 * The inverse functions follow W. Kahan, "Branch Cuts for Complex Elementary Functions" (1987), whose formulas
 * subtract no close numbers. Infinities and NaNs are left to glibc. */
#include "compat.h"
#include <complex.h>
#include <math.h>

typedef long double real;
typedef long double _Complex number;

#define NUMBER(x, y) __builtin_complex((real)(x), (real)(y))
#define RE __real__
#define IM __imag__
/* Beyond these, a square overflows or underflows. */
#define HUGE_PART 0x1p8000L
#define TINY_PART 0x1p-8000L

static int is_finite(number z) { return isfinite(RE z) && isfinite(IM z); }
static int is_huge(number z) { return fabsl(RE z) > HUGE_PART || fabsl(IM z) > HUGE_PART; }
static number swapped(number z) { return NUMBER(IM z, RE z); }

/* log |2z| for a huge z, which is where the inverse sines and cosines tend. */
static real log_of_twice(number z) { return logl(hypotl(RE z / 2, IM z / 2)) + 2 * M_LN2l; }

static number own_casin(number z) {
    if (!is_finite(z)) return casinl(z);
    if (is_huge(z)) return NUMBER(atan2l(RE z, fabsl(IM z)), copysignl(log_of_twice(z), IM z));
    number minus = csqrtl(NUMBER(1 - RE z, -IM z)), plus = csqrtl(NUMBER(1 + RE z, IM z));
    return NUMBER(atan2l(RE z, RE minus * RE plus - IM minus * IM plus), asinhl(RE minus * IM plus - IM minus * RE plus));
}

static number own_cacos(number z) {
    if (!is_finite(z)) return cacosl(z);
    if (is_huge(z)) return NUMBER(atan2l(fabsl(IM z), RE z), -copysignl(log_of_twice(z), IM z));
    number minus = csqrtl(NUMBER(1 - RE z, -IM z)), plus = csqrtl(NUMBER(1 + RE z, IM z));
    return NUMBER(2 * atan2l(RE minus, RE plus), asinhl(RE plus * IM minus - IM plus * RE minus));
}

static number own_cacosh(number z) {
    number angle = own_cacos(z);
    return NUMBER(fabsl(IM angle), copysignl(RE angle, IM z));
}

static number own_catanh(number z) {
    if (!is_finite(z)) return catanhl(z);
    real x = fabsl(RE z), y = IM z;
    if (is_huge(z)) {
        real half = hypotl(x / 2, y / 2);
        return NUMBER(RE z / half / half / 4, copysignl(M_PI_2l, y));
    }
    if (x == 1 && fabsl(y) < TINY_PART)
        return NUMBER(copysignl((M_LN2l - logl(fabsl(y))) / 2, RE z), y == 0 ? y : copysignl(M_PI_4l, y));
    real size = log1pl(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
    return NUMBER(copysignl(size, RE z), atan2l(2 * y, (1 - x) * (1 + x) - y * y) / 2);
}

static number own_casinh(number z) { return swapped(own_casin(swapped(z))); }
static number own_catan(number z) { return swapped(own_catanh(swapped(z))); }

/* x² + y² - 1 near the unit circle. Each number is split in halves, so that every product is exact. */
static real norm_minus_one(real x, real y) {
    __float128 x_high = (float)x, x_low = x - x_high, y_high = (float)y, y_low = y - y_high;
    __float128 sum = x_high * x_high - 1 + y_high * y_high;
    return sum + 2 * (x_high * x_low + y_high * y_low) + (x_low * x_low + y_low * y_low);
}

static number own_clog(number z) {
    if (!is_finite(z)) return clogl(z);
    real larger = fmaxl(fabsl(RE z), fabsl(IM z)), smaller = fminl(fabsl(RE z), fabsl(IM z));
    if (larger < 0.5 || larger >= 1) return clogl(z);
    return NUMBER(log1pl(norm_minus_one(larger, smaller)) / 2, cargl(z));
}

static number own_clog10(number z) {
    number natural = own_clog(z);
    return NUMBER(RE natural * M_LOG10El, IM natural * M_LOG10El);
}

#define CORRECTED_AS(name, suffix, type, minor)                    \
    type _Complex sitewheels_##name##suffix(type _Complex z) {     \
        if (glibc_from(minor)) return name##suffix(z);             \
        return own_##name(z);                                      \
    }
#define CORRECTED(name, minor) \
    CORRECTED_AS(name, f, float, minor) CORRECTED_AS(name, , double, minor) CORRECTED_AS(name, l, long double, minor)

CORRECTED(casin, 18)
CORRECTED(casinh, 18)
CORRECTED(cacos, 18)
CORRECTED(cacosh, 18)
CORRECTED(catan, 18)
CORRECTED(catanh, 18)
CORRECTED(clog, 23)
CORRECTED(clog10, 23)

#define PROJECTION(suffix, type)                                                                     \
    type _Complex sitewheels_cproj##suffix(type _Complex z) {                                        \
        return isinf(RE z) || isinf(IM z) ? NUMBER(INFINITY, copysignl(0, IM z)) : z;                \
    }
PROJECTION(f, float)
PROJECTION(, double)
PROJECTION(l, long double)
