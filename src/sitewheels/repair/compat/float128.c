/* Reading and writing _Float128, which GCC's <charconv> brings into a wheel. The digits are exact: the number is kept
 * in decimal, and multiplied or divided by powers of two. */
#include "compat.h"
#include <ctype.h>
#include <fenv.h>
#include <langinfo.h>
#include <math.h>
#include <stdio.h>

long old_strtol(const char *, char **, int) OLD(strtol);

typedef unsigned __int128 wide;
typedef union { __float128 number; wide bits; } quad;

#define BIT(place) ((wide)1 << (place))
enum { FRACTION_BITS = 112, BIAS = 16383, INFINITE = 0x7fff, LEAST_EXPONENT = 1 - BIAS - FRACTION_BITS };
enum { MOST_DIGITS = 11700 }; /* more than any number, or any midpoint of two, has */
enum { MOST_SHIFT = 59 };     /* a digit times 2^59, with its carry, fits in 64 bits */

/* The number 0.DIGITS × 10^point. Its first digit is not 0. */
struct decimal {
    int count, inexact; /* whether digits that are not 0 follow the last */
    long point;
    unsigned char digits[MOST_DIGITS + 20];
};

static int digit_at(const struct decimal *value, long place) {
    return place >= 0 && place < value->count ? value->digits[place] : 0;
}

static void trim(struct decimal *value) {
    while (value->count > MOST_DIGITS) value->inexact |= value->digits[--value->count] != 0;
    while (value->count && !value->digits[value->count - 1]) value->count--;
}

static void append(struct decimal *value, int digit) {
    if (!value->count && !digit) value->point--;
    else if (value->count < MOST_DIGITS) value->digits[value->count++] = digit;
    else value->inexact |= digit != 0;
}

static void prepend(struct decimal *value, wide number) {
    for (; number; number /= 10, value->point++) {
        memmove(value->digits + 1, value->digits, value->count++);
        value->digits[0] = number % 10;
    }
    trim(value);
}

static void shift_left(struct decimal *value, int bits) {
    uint64_t carry = 0;
    for (int place = value->count - 1; place >= 0; place--, carry /= 10) {
        carry += (uint64_t)value->digits[place] << bits;
        value->digits[place] = carry % 10;
    }
    prepend(value, carry);
}

static void shift_right(struct decimal *value, int bits) {
    uint64_t rest = 0;
    int count = value->count;
    value->count = 0; /* the quotient overwrites digits that have been read */
    for (int place = 0; place < count || rest; place++, rest &= ((uint64_t)1 << bits) - 1) {
        rest = rest * 10 + (place < count ? value->digits[place] : 0);
        append(value, rest >> bits);
    }
    trim(value);
}

static void scale(struct decimal *value, long bits) {
    for (int step; bits > 0; bits -= step) shift_left(value, step = bits < MOST_SHIFT ? bits : MOST_SHIFT);
    for (int step; bits < 0; bits += step) shift_right(value, step = -bits < MOST_SHIFT ? -bits : MOST_SHIFT);
}

/* Whether to round away from zero, given whether what is dropped reaches a half, and whether it has more to it. */
static int rounds_up(int negative, int odd, int half, int more) {
    int mode = fegetround();
    if (mode == FE_TONEAREST) return half && (more || odd);
    return (half || more) && mode == (negative ? FE_DOWNWARD : FE_UPWARD);
}

static wide without_bits(wide bits, long dropped, int negative, int *inexact) {
    wide kept = dropped < 128 ? bits >> dropped : 0;
    int half = dropped <= 128 && bits >> (dropped - 1) & 1;
    int more = *inexact || (dropped <= 128 ? bits & (BIT(dropped - 1) - 1) : bits);
    *inexact = half || more;
    return kept + rounds_up(negative, kept & 1, half, more);
}

/* Round bits × 2^exponent, which is not 0. */
static __float128 nearest_quad(int negative, wide bits, long exponent, int inexact) {
    for (; !(bits >> 127); exponent--) bits <<= 1;
    long last = exponent + 127 - FRACTION_BITS; /* the exponent of the last bit that is kept */
    if (last < LEAST_EXPONENT) last = LEAST_EXPONENT;
    if (last > LEAST_EXPONENT + INFINITE) last = LEAST_EXPONENT + INFINITE, exponent = last - 127 + FRACTION_BITS;
    /* The leading bit adds one to the exponent's field, as does a carry. */
    bits = without_bits(bits, last - exponent, negative, &inexact) + ((wide)(last - LEAST_EXPONENT) << FRACTION_BITS);
    if (bits >> FRACTION_BITS >= INFINITE) {
        bits = ((wide)INFINITE << FRACTION_BITS) - !rounds_up(negative, 1, 1, 1);
        errno = ERANGE;
    }
    if (inexact && bits < BIT(FRACTION_BITS)) errno = ERANGE;
    return (quad){.bits = bits | (wide)negative << 127}.number;
}

static long exponent_in(const char *at, const char *stop) {
    long exponent = at < stop ? old_strtol(at + 1, NULL, 10) : 0, most = 1L << 40;
    return exponent > most ? most : exponent < -most ? -most : exponent;
}

static wide read_hexadecimal(const char *at, const char *stop, long *exponent, int *inexact) {
    wide bits = 0;
    for (int fraction = 0; at < stop && (*at | 32) != 'p'; at++) {
        int digit = isdigit((unsigned char)*at) ? *at - '0' : (*at | 32) - 'a' + 10;
        if (!isxdigit((unsigned char)*at)) fraction = 1;
        else if (bits >> 124) *inexact |= digit != 0, *exponent += fraction ? 0 : 4;
        else bits = bits << 4 | digit, *exponent -= fraction ? 4 : 0;
    }
    *exponent += exponent_in(at, stop);
    return bits;
}

static wide read_decimal(const char *at, const char *stop, long *exponent, int *inexact) {
    struct decimal value = {0};
    for (int fraction = 0; at < stop && (*at | 32) != 'e'; at++) {
        if (!isdigit((unsigned char)*at)) fraction = 1;
        else append(&value, *at - '0'), value.point += !fraction;
    }
    if (!value.count) return 0;
    value.point += exponent_in(at, stop);
    if (labs(value.point) > 5000) return *exponent = 4 * value.point, 1; /* out of range either way */
    /* With 37 digits before the point it has more bits than are kept, and fits in 128. Three bits are less than a digit. */
    while (value.point != 37) {
        long bits = 3 * (37 - value.point);
        scale(&value, bits);
        *exponent -= bits;
    }
    wide bits = 0;
    for (int place = 0; place < value.point; place++) bits = bits * 10 + digit_at(&value, place);
    trim(&value);
    *inexact = value.inexact || value.count > value.point;
    return bits;
}

__float128 sitewheels_strtof128(const char *text, char **end) {
    __typeof__(&sitewheels_strtof128) native = NATIVE(strtof128, "GLIBC_2.26");
    if (native) return native(text, end);
    int saved = errno, inexact = 0;
    char *stop;
    long double rough = strtold(text, &stop); /* it knows the syntax and the locale */
    if (end) *end = stop;
    while (isspace((unsigned char)*text)) text++;
    int negative = *text == '-';
    text += negative || *text == '+';
    if (stop <= text) return 0;
    if (isalpha((unsigned char)*text)) return copysignl(rough, negative ? -1 : 1);
    long exponent = 0;
    int hexadecimal = stop - text > 2 && (text[1] | 32) == 'x';
    wide bits = hexadecimal ? read_hexadecimal(text + 2, stop, &exponent, &inexact) : read_decimal(text, stop, &exponent, &inexact);
    errno = saved;
    return bits ? nearest_quad(negative, bits, exponent, inexact) : rough;
}

struct output { char *text; size_t size, length; int upper; };

static void put(struct output *out, char letter) {
    if (out->length + 1 < out->size) out->text[out->length] = out->upper && letter >= 'a' ? letter - 32 : letter;
    out->length++;
}

static void put_text(struct output *out, const char *text) {
    while (*text) put(out, *text++);
}

static void put_exponent(struct output *out, const char *format, long exponent) {
    char text[24];
    snprintf(text, sizeof text, format, exponent);
    put_text(out, text);
}

static void put_hexadecimal(struct output *out, int negative, wide bits, long exponent, long precision) {
    int places = FRACTION_BITS / 4;
    exponent = bits ? exponent + FRACTION_BITS : 0;
    if (precision < 0) {
        for (; places && !(bits & 15); places--) bits >>= 4;
        precision = places;
    } else if (precision < places) {
        bits = without_bits(bits, 4 * (places - precision), negative, &(int){0});
        places = precision;
    }
    put_text(out, "0x");
    for (long place = 0; place <= precision; place++) {
        if (place == 1) put_text(out, nl_langinfo(RADIXCHAR));
        put(out, "0123456789abcdef"[place <= places ? bits >> 4 * (places - place) & 15 : 0]);
    }
    put_exponent(out, "p%+ld", exponent);
}

static void round_to_digits(struct decimal *value, long count, int negative) {
    if (!value->count || count >= value->count) return;
    int next = digit_at(value, count), more = next % 5 || value->count > count + 1;
    int up = rounds_up(negative, digit_at(value, count - 1) & 1, next >= 5, more);
    if (count < 0) value->point -= count, count = 0;
    while (up && count && value->digits[count - 1] == 9) count--;
    value->count = count;
    if (up && count) value->digits[count - 1]++;
    prepend(value, up && !count);
}

static void put_decimal(struct output *out, int negative, wide bits, long exponent, long precision, char style) {
    struct decimal value = {.point = !bits};
    prepend(&value, bits);
    if (bits) scale(&value, exponent);
    if (style == 'g') {
        long significant = precision ?: 1;
        round_to_digits(&value, significant, negative);
        style = value.point > significant || value.point < -3 ? 'e' : 'f';
        precision = value.count - (style == 'e' ? 1 : value.point);
    } else {
        round_to_digits(&value, precision + (style == 'e' ? 1 : value.point), negative);
    }
    long point = style == 'e' ? 1 : value.point;
    if (point <= 0) put(out, '0');
    for (long place = 0; place < point; place++) put(out, '0' + digit_at(&value, place));
    if (precision > 0) put_text(out, nl_langinfo(RADIXCHAR));
    for (long place = point; place < point + precision; place++) put(out, '0' + digit_at(&value, place));
    if (style == 'e') put_exponent(out, "e%+03ld", value.point - 1);
}

int sitewheels_strfromf128(char *text, size_t size, const char *format, __float128 number) {
    __typeof__(&sitewheels_strfromf128) native = NATIVE(strfromf128, "GLIBC_2.26");
    if (native) return native(text, size, format, number);
    long precision = format[1] == '.' ? old_strtol(format + 2, NULL, 10) : -1;
    char letter = format[strlen(format) - 1], style = letter | 32;
    struct output out = {text, size, .upper = letter != style};
    wide bits = (quad){number}.bits;
    int negative = bits >> 127, field = bits >> FRACTION_BITS & INFINITE;
    bits &= BIT(FRACTION_BITS) - 1;
    if (negative) put(&out, '-');
    if (field == INFINITE) {
        put_text(&out, bits ? "nan" : "inf");
    } else {
        if (field) bits |= BIT(FRACTION_BITS);
        long exponent = LEAST_EXPONENT + (field ?: 1) - 1;
        if (style == 'a') put_hexadecimal(&out, negative, bits, exponent, precision);
        else put_decimal(&out, negative, bits, exponent, precision < 0 ? 6 : precision, style);
    }
    if (size) text[out.length < size ? out.length : size - 1] = 0;
    return out.length;
}
