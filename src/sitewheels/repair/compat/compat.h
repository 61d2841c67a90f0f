/* Functions that old releases of glibc lack, for x86-64.
 *
 * Each is exported as sitewheels_NAME, and a lowered file's import is renamed to match. So this library takes no
 * symbol from any other in the process. It must compile against the headers of any glibc from 2.17 on, and call only
 * what 2.17 has. */
#pragma once
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#define ALIAS(name, existing) extern __typeof__(sitewheels_##existing) sitewheels_##name __attribute__((alias("sitewheels_" #existing)))

/* glibc's own function NAME, with the type of sitewheels_NAME, or null on a release without it. */
#define NATIVE(name, version) FIND_ONCE(name, dlvsym(RTLD_DEFAULT, #name, version))
#define FIND_ONCE(name, search)                                              \
    ({                                                                       \
        static void *kept = (void *)-1;                                      \
        void *found = __atomic_load_n(&kept, __ATOMIC_RELAXED);              \
        if (found == (void *)-1) {                                           \
            int saved = errno;                                               \
            if (!(found = (search))) dlerror();                              \
            __atomic_store_n(&kept, found, __ATOMIC_RELAXED);                \
            errno = saved;                                                   \
        }                                                                    \
        (__typeof__(&sitewheels_##name))found;                               \
    })

/* New headers turn strtol and scanf into their C23 versions, so the old ones are declared by their symbols' names. */
#define OLD(name) __asm__(#name)

void __chk_fail(void) __attribute__((noreturn));

/* Old kernel headers lack these numbers. */
enum {
    NR_getcpu = 309, NR_renameat2 = 316, NR_getrandom = 318, NR_memfd_create = 319, NR_execveat = 322, NR_mlock2 = 325,
    NR_copy_file_range = 326, NR_preadv2 = 327, NR_pwritev2 = 328, NR_statx = 332, NR_pidfd_send_signal = 424,
    NR_pidfd_open = 434, NR_close_range = 436, NR_pidfd_getfd = 438, NR_epoll_pwait2 = 441, NR_sched_setattr = 314,
    NR_sched_getattr = 315,
};

static inline int fail(int code) {
    errno = code;
    return -1;
}

/* Whether the running glibc is 2.MINOR or later. This is for functions that were corrected and kept their version. */
static inline int glibc_from(int minor) {
    const char *release = gnu_get_libc_version();
    return (release[2] - '0') * 10 + (release[3] - '0') >= minor;
}
