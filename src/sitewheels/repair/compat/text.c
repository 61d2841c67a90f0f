/* Strings, and reading numbers from them. */
#include "compat.h"
#include <ctype.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <wchar.h>
#include <wctype.h>

void sitewheels_explicit_bzero(void *start, size_t size) {
    memset(start, 0, size);
    __asm__ volatile("" : : "r"(start) : "memory");
}

void sitewheels___explicit_bzero_chk(void *start, size_t size, size_t room) {
    if (room < size) __chk_fail();
    sitewheels_explicit_bzero(start, size);
}

#define BOUNDED_COPIES(str, letter)                                                                       \
    size_t sitewheels_##str##lcpy(letter *to, const letter *from, size_t size) {                          \
        size_t length = str##len(from), kept = length < size ? length : size - 1;                         \
        if (size) memcpy(to, from, kept * sizeof *to), to[kept] = 0;                                      \
        return length;                                                                                    \
    }                                                                                                     \
    size_t sitewheels_##str##lcat(letter *to, const letter *from, size_t size) {                          \
        size_t used = size ? str##nlen(to, size) : 0;                                                     \
        return used + sitewheels_##str##lcpy(to + used, from, size - used);                               \
    }                                                                                                     \
    size_t sitewheels___##str##lcpy_chk(letter *to, const letter *from, size_t size, size_t room) {       \
        if (room < size) __chk_fail();                                                                    \
        return sitewheels_##str##lcpy(to, from, size);                                                    \
    }                                                                                                     \
    size_t sitewheels___##str##lcat_chk(letter *to, const letter *from, size_t size, size_t room) {       \
        if (room < size) __chk_fail();                                                                    \
        return sitewheels_##str##lcat(to, from, size);                                                    \
    }
BOUNDED_COPIES(str, char)
BOUNDED_COPIES(wcs, wchar_t)

/* All but a number that starts with "0b" and a binary digit goes to the old function. */
#define READ_INTEGERS(str, letter, is_space)                                                                          \
    long old_##str##tol(const letter *, letter **, int) OLD(str##tol);                                                \
    unsigned long old_##str##toul(const letter *, letter **, int) OLD(str##toul);                                     \
    long old_##str##tol_l(const letter *, letter **, int, locale_t) OLD(str##tol_l);                                  \
    unsigned long old_##str##toul_l(const letter *, letter **, int, locale_t) OLD(str##toul_l);                       \
                                                                                                                      \
    static unsigned long str##_read(const letter *text, letter **end, int base, locale_t locale, int is_signed) {     \
        const letter *at = text;                                                                                      \
        while ((base == 0 || base == 2) && is_space) at++;                                                            \
        int negative = *at == '-';                                                                                    \
        at += negative || *at == '+';                                                                                 \
        if ((base != 0 && base != 2) || at[0] != '0' || (at[1] | 32) != 'b' || (at[2] | 1) != '1') {                  \
            if (locale) return (is_signed ? old_##str##tol_l(text, end, base, locale)                                 \
                                          : old_##str##toul_l(text, end, base, locale));                              \
            return is_signed ? old_##str##tol(text, end, base) : old_##str##toul(text, end, base);                    \
        }                                                                                                             \
        unsigned long value = 0, most = is_signed ? (unsigned long)INT64_MAX + negative : UINT64_MAX;                 \
        int overflow = 0;                                                                                             \
        for (at += 2; (*at | 1) == '1'; at++) overflow |= value >> 63, value = value << 1 | (*at & 1);                \
        if (end) *end = (letter *)at;                                                                                 \
        if (overflow || value > most) return fail(ERANGE), most;                                                      \
        return negative ? -value : value;                                                                             \
    }                                                                                                                 \
    long sitewheels___isoc23_##str##tol(const letter *text, letter **end, int base) {                                 \
        return str##_read(text, end, base, NULL, 1);                                                                  \
    }                                                                                                                 \
    unsigned long sitewheels___isoc23_##str##toul(const letter *text, letter **end, int base) {                       \
        return str##_read(text, end, base, NULL, 0);                                                                  \
    }                                                                                                                 \
    long sitewheels___isoc23_##str##tol_l(const letter *text, letter **end, int base, locale_t locale) {              \
        return str##_read(text, end, base, locale, 1);                                                                \
    }                                                                                                                 \
    unsigned long sitewheels___isoc23_##str##toul_l(const letter *text, letter **end, int base, locale_t locale) {    \
        return str##_read(text, end, base, locale, 0);                                                                \
    }                                                                                                                 \
    ALIAS(__isoc23_##str##toll, __isoc23_##str##tol);                                                                 \
    ALIAS(__isoc23_##str##toimax, __isoc23_##str##tol);                                                               \
    ALIAS(__isoc23_##str##toull, __isoc23_##str##toul);                                                               \
    ALIAS(__isoc23_##str##toumax, __isoc23_##str##toul);                                                              \
    ALIAS(__isoc23_##str##toll_l, __isoc23_##str##tol_l);                                                             \
    ALIAS(__isoc23_##str##toull_l, __isoc23_##str##toul_l)
READ_INTEGERS(str, char, (locale ? isspace_l((unsigned char)*at, locale) : isspace((unsigned char)*at)));
READ_INTEGERS(wcs, wchar_t, (locale ? iswspace_l(*at, locale) : iswspace(*at)));

#define WITH_ARGUMENTS(call)      \
    va_list arguments;            \
    va_start(arguments, format);  \
    int result = call;            \
    va_end(arguments);            \
    return result

#define SCAN_FROM(name, source_type, letter)                                                              \
    int old_v##name(source_type, const letter *, va_list) OLD(__isoc99_v##name);                          \
    int sitewheels___isoc23_v##name(source_type source, const letter *format, va_list arguments) {        \
        return (NATIVE(__isoc23_v##name, "GLIBC_2.38") ?: old_v##name)(source, format, arguments);        \
    }                                                                                                     \
    int sitewheels___isoc23_##name(source_type source, const letter *format, ...) {                       \
        WITH_ARGUMENTS(sitewheels___isoc23_v##name(source, format, arguments));                           \
    }
SCAN_FROM(sscanf, const char *, char)
SCAN_FROM(fscanf, FILE *, char)
SCAN_FROM(swscanf, const wchar_t *, wchar_t)
SCAN_FROM(fwscanf, FILE *, wchar_t)

int sitewheels___isoc23_vscanf(const char *format, va_list arguments) {
    return sitewheels___isoc23_vfscanf(stdin, format, arguments);
}
int sitewheels___isoc23_vwscanf(const wchar_t *format, va_list arguments) {
    return sitewheels___isoc23_vfwscanf(stdin, format, arguments);
}
int sitewheels___isoc23_scanf(const char *format, ...) { WITH_ARGUMENTS(sitewheels___isoc23_vscanf(format, arguments)); }
int sitewheels___isoc23_wscanf(const wchar_t *format, ...) { WITH_ARGUMENTS(sitewheels___isoc23_vwscanf(format, arguments)); }
