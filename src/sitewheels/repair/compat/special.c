/* Gamma and Bessel functions that old releases compute wrongly. The next wider type makes up for the lost digits. */
#include "compat.h"
#include <math.h>

/* Rounding to the narrower type can overflow or underflow, which the wider function did not report. */
#define NARROWED(type, wide_result)                                              \
    ({                                                                           \
        long double wide = (wide_result);                                        \
        type narrow = wide;                                                      \
        if ((isinf(narrow) || narrow == 0) && narrow != wide) errno = ERANGE;    \
        narrow;                                                                  \
    })

#define GAMMA(f, type)                                                                                          \
    type sitewheels_tgamma##f(type x) { return glibc_from(23) ? tgamma##f(x) : NARROWED(type, tgammal(x)); }    \
    type sitewheels_lgamma##f(type x) { return glibc_from(23) ? lgamma##f(x) : NARROWED(type, lgammal(x)); }    \
    type sitewheels_lgamma##f##_r(type x, int *sign) {                                                          \
        return glibc_from(23) ? lgamma##f##_r(x, sign) : NARROWED(type, lgammal_r(x, sign));                    \
    }
GAMMA(f, float)
GAMMA(, double)

/* Old releases give minus infinity for a negative argument, where the function is not defined. */
#define IF_DEFINED(x, call) ({ __typeof__(call) result = (call); isless(x, 0) ? NAN : result; })

#define SECOND_KIND(l, type)                                                      \
    type sitewheels_y0##l(type x) { return IF_DEFINED(x, y0##l(x)); }             \
    type sitewheels_y1##l(type x) { return IF_DEFINED(x, y1##l(x)); }             \
    type sitewheels_yn##l(int order, type x) { return IF_DEFINED(x, yn##l(order, x)); }
SECOND_KIND(, double)
SECOND_KIND(l, long double)

float sitewheels_j0f(float x) { return glibc_from(34) ? j0f(x) : j0(x); }
float sitewheels_j1f(float x) { return glibc_from(34) ? j1f(x) : j1(x); }
float sitewheels_jnf(int order, float x) { return glibc_from(34) ? jnf(order, x) : NARROWED(float, jn(order, x)); }
float sitewheels_y0f(float x) { return glibc_from(34) ? y0f(x) : sitewheels_y0(x); }
float sitewheels_y1f(float x) { return glibc_from(34) ? y1f(x) : NARROWED(float, sitewheels_y1(x)); }
float sitewheels_ynf(int order, float x) { return glibc_from(34) ? ynf(order, x) : NARROWED(float, sitewheels_yn(order, x)); }
