/* What glibc 2.40 to 2.42 added: C23's mathematics, terminal speeds as numbers, and some small functions. */
#include "compat.h"
#include <arpa/inet.h>
#include <math.h>
#include <termios.h>

typedef long double real;

/* Whole turns are taken off first, which is exact, so that large arguments stay accurate and zeros are exact. */
static real own_sinpi(real x) {
    real rest = remainderl(x, 2);
    if (isgreater(fabsl(rest), 0.5)) rest = copysignl(1, rest) - rest;
    return rest == 0 ? copysignl(0, x) : sinl(M_PIl * rest);
}
static real own_cospi(real x) { return sinl(M_PIl * (0.5 - fabsl(remainderl(x, 2)))); }
static real own_tanpi(real x) { return own_sinpi(x) / own_cospi(x); }
static real own_asinpi(real x) { return asinl(x) / M_PIl; }
static real own_acospi(real x) { return acosl(x) / M_PIl; }
static real own_atanpi(real x) { return atanl(x) / M_PIl; }
static real own_exp2m1(real x) { return isless(fabsl(x), 1) ? expm1l(x * M_LN2l) : exp2l(x) - 1; }
static real own_exp10m1(real x) { return isless(fabsl(x), 1) ? expm1l(x * M_LN10l) : exp10l(x) - 1; }
static real own_log2p1(real x) { return log1pl(x) * M_LOG2El; }
static real own_log10p1(real x) { return log1pl(x) * M_LOG10El; }
static real own_rsqrt(real x) { return 1 / sqrtl(x); }
static real own_atan2pi(real y, real x) { return atan2l(y, x) / M_PIl; }
static real own_pown(real x, long long power) { return powl(x, power); }

#define FUNCTION(name, f, type, version, parameters, arguments)                  \
    type sitewheels_##name##f parameters {                                       \
        __typeof__(&sitewheels_##name##f) native = NATIVE(name##f, version);     \
        return native ? native arguments : own_##name arguments;                 \
    }
#define UNARY(name, version) \
    FUNCTION(name, f, float, version, (float x), (x)) FUNCTION(name, , double, version, (double x), (x))

UNARY(exp2m1, "GLIBC_2.40") UNARY(exp10m1, "GLIBC_2.40") UNARY(log2p1, "GLIBC_2.40") UNARY(log10p1, "GLIBC_2.40")
UNARY(sinpi, "GLIBC_2.41") UNARY(cospi, "GLIBC_2.41") UNARY(tanpi, "GLIBC_2.41")
UNARY(asinpi, "GLIBC_2.41") UNARY(acospi, "GLIBC_2.41") UNARY(atanpi, "GLIBC_2.41") UNARY(rsqrt, "GLIBC_2.42")
FUNCTION(atan2pi, f, float, "GLIBC_2.41", (float y, float x), (y, x))
FUNCTION(atan2pi, , double, "GLIBC_2.41", (double y, double x), (y, x))
FUNCTION(pown, f, float, "GLIBC_2.42", (float x, long long power), (x, power))
FUNCTION(pown, , double, "GLIBC_2.42", (double x, long long power), (x, power))

unsigned sitewheels_uabs(int number) { return number < 0 ? -(unsigned)number : number; }
unsigned long sitewheels_ulabs(long number) { return number < 0 ? -(unsigned long)number : number; }
ALIAS(ullabs, ulabs);
ALIAS(uimaxabs, ulabs);

const char *sitewheels___inet_ntop_chk(int family, const void *address, char *text, socklen_t size, size_t room) {
    if (room < size) __chk_fail();
    return inet_ntop(family, address, text, size);
}

int sitewheels___inet_pton_chk(int family, const char *text, void *address, size_t room) {
    if (room < (family == AF_INET ? sizeof(struct in_addr) : family == AF_INET6 ? sizeof(struct in6_addr) : 0)) __chk_fail();
    return inet_pton(family, text, address);
}

/* The old functions take the kernel's codes: a speed's place here, and from 57600 on that place with another bit. */
static const speed_t SPEEDS[] = {
    0,     50,     75,     110,    134,    150,    200,    300,     600,     1200,    1800,    2400,    4800,    9600,    19200, 38400,
    57600, 115200, 230400, 460800, 500000, 576000, 921600, 1000000, 1152000, 1500000, 2000000, 2500000, 3000000, 3500000, 4000000,
};
enum { LOW_CODES = 16, HIGH_CODE = 0010001, NO_CODE = -1 };

static speed_t code_of(speed_t speed) {
    for (speed_t place = 0; place < sizeof SPEEDS / sizeof *SPEEDS; place++)
        if (SPEEDS[place] == speed) return place < LOW_CODES ? place : place - LOW_CODES + HIGH_CODE;
    return NO_CODE;
}

static speed_t speed_of(speed_t code) { return code < HIGH_CODE ? SPEEDS[code % LOW_CODES] : SPEEDS[code - HIGH_CODE + LOW_CODES]; }

#define OLD_VERSION(name) __asm__(".symver old_" #name "," #name "@GLIBC_2.2.5")
#define GETTER(name)                                                                     \
    speed_t old_##name(const struct termios *);                                          \
    OLD_VERSION(name);                                                                   \
    speed_t sitewheels_##name(const struct termios *settings) {                          \
        __typeof__(&sitewheels_##name) native = NATIVE(name, "GLIBC_2.42");              \
        return native ? native(settings) : speed_of(old_##name(settings));               \
    }
#define SETTER(name)                                                                     \
    int old_##name(struct termios *, speed_t);                                           \
    OLD_VERSION(name);                                                                   \
    int sitewheels_##name(struct termios *settings, speed_t speed) {                     \
        __typeof__(&sitewheels_##name) native = NATIVE(name, "GLIBC_2.42");              \
        return native ? native(settings, speed) : old_##name(settings, code_of(speed));  \
    }
GETTER(cfgetispeed)
GETTER(cfgetospeed)
SETTER(cfsetispeed)
SETTER(cfsetospeed)
SETTER(cfsetspeed)
ALIAS(cfgetibaud, cfgetispeed);
ALIAS(cfgetobaud, cfgetospeed);
ALIAS(cfsetibaud, cfsetispeed);
ALIAS(cfsetobaud, cfsetospeed);
ALIAS(cfsetbaud, cfsetspeed);
