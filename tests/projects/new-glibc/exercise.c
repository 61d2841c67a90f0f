/* Calls every function of the compatibility library by its name in glibc 2.39, well and badly, and prints what came
 * of it. With an argument, it first makes the kernel refuse the system calls that Linux 3.10 lacks. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <locale.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>
#include <wchar.h>

void __explicit_bzero_chk(void *, size_t, size_t);
size_t __strlcpy_chk(char *, const char *, size_t, size_t), __strlcat_chk(char *, const char *, size_t, size_t);
size_t __wcslcpy_chk(wchar_t *, const wchar_t *, size_t, size_t), __wcslcat_chk(wchar_t *, const wchar_t *, size_t, size_t);
ssize_t preadv64v2(int, const struct iovec *, int, off64_t, int), pwritev64v2(int, const struct iovec *, int, off64_t, int);
int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);
extern void *__dso_handle;

#define EACH(item, list) for (__typeof__(&list[0]) item = list; item < list + sizeof list / sizeof *list; item++)
#define SHOW(call) ({ errno = 0; long r = (long)(call); printf("%s = %ld, errno %d\n", #call, r, r == -1 ? errno : 0); })
#define SHOW_FD(call) SHOW(({ int fd = call; fd < 0 ? -1 : close(fd); }))
#define IN_CHILD(code) ({ int status; fflush(stdout); if (!fork()) { close(2); code; fflush(stdout); _exit(0); } \
                          wait(&status); printf("%s ended with %d\n", #code, status & ~0x80); })

static int constructed, old_kernel;
__attribute__((constructor)) static void construct(void) { constructed++; }

static void refuse_new_system_calls(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rseq, 2, 0), /* glibc has begun to rely on it by now */
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, SYS_finit_module, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){5, rules}))
        exit(77);
    old_kernel = 1;
}

static void files(void) {
    int file = open("file", O_RDWR | O_CREAT, 0640), other = open("other", O_RDWR | O_CREAT, 0600);
    char text[16] = "";
    struct iovec out = {"hello", 5}, in = {text, 5};
    SHOW(pwritev2(file, &out, 1, -1, 0)), SHOW(pwritev64v2(file, &out, 1, 5, 0)), SHOW(pwritev2(-1, &out, 1, 0, 0));
    SHOW(pwritev64v2(file, &out, 1, 0, 1 << 30)), SHOW(preadv2(file, &in, 1, 3, 0)), puts(text);
    SHOW(preadv64v2(file, &in, 1, -1, 0)), puts(text), SHOW(preadv2(file, &in, 1, -2, 0)), SHOW(preadv64v2(-1, &in, 1, 0, 0));
    SHOW(copy_file_range(file, &(off_t){2}, other, NULL, 4, 0)), SHOW(copy_file_range(file, NULL, -1, NULL, 4, 0));
    SHOW(symlink("file", "link"));

#define STAT(type, call) ({ struct type s = {0}; SHOW(call); printf("%o %ld %lu\n", s.st_mode, s.st_size, s.st_nlink); })
    const char *paths[] = {"file", "link", "absent", "file/below", ""};
    EACH(path, paths) {
        STAT(stat, stat(*path, &s)), STAT(stat64, stat64(*path, &s));
        STAT(stat, lstat(*path, &s)), STAT(stat64, lstat64(*path, &s));
        STAT(stat, fstatat(AT_FDCWD, *path, &s, AT_SYMLINK_NOFOLLOW)), STAT(stat64, fstatat64(AT_FDCWD, *path, &s, 0));
        STAT(stat, fstatat(file, *path, &s, AT_EMPTY_PATH)), STAT(stat64, fstatat64(AT_FDCWD, *path, &s, 1));
        struct statx x = {0};
        struct stat s = {0};
        SHOW(statx(AT_FDCWD, *path, 0, STATX_BASIC_STATS, &x)), stat(*path, &s);
        printf("%x %o %llu %d\n", x.stx_mask & STATX_BASIC_STATS, x.stx_mode, x.stx_size,
               x.stx_ino == s.st_ino && x.stx_mtime.tv_sec == s.st_mtime && x.stx_mtime.tv_nsec == s.st_mtim.tv_nsec);
        SHOW(statx(AT_FDCWD, *path, 1, 0, &x));
    }
    int descriptors[] = {file, 999, -1, AT_FDCWD};
    EACH(fd, descriptors) STAT(stat, fstat(*fd, &s)), STAT(stat64, fstat64(*fd, &s));

    SHOW(mknod("pipe", S_IFIFO | 0600, 0)), SHOW(mknod("pipe", S_IFIFO, 0)), SHOW(mknod("wide", S_IFIFO, 1UL << 40));
    SHOW(mknodat(AT_FDCWD, "pipe2", S_IFIFO | 0600, 0)), SHOW(mknodat(999, "pipe3", S_IFIFO, 0));
    SHOW(renameat2(AT_FDCWD, "pipe", AT_FDCWD, "pipe2", RENAME_NOREPLACE));
    SHOW(renameat2(AT_FDCWD, "pipe", AT_FDCWD, "pipe2", 0)), SHOW(renameat2(AT_FDCWD, "pipe", AT_FDCWD, "pipe2", 0));
    char entries[4096];
    SHOW(getdents64(open(".", O_RDONLY), entries, sizeof entries)), SHOW(getdents64(file, entries, sizeof entries));
    SHOW_FD(memfd_create("name", MFD_CLOEXEC)), SHOW_FD(memfd_create("name", ~0U));
    SHOW(epoll_pwait2(epoll_create1(0), (void *)entries, 1, &(struct timespec){0, 1000}, NULL));
    SHOW(epoll_pwait2(file, (void *)entries, 1, &(struct timespec){0}, NULL));

    for (int fd = 100; fd < 300; fd++) dup2(file, fd);
    SHOW(close_range(101, 102, 0)), SHOW(close_range(5, 4, 0)), closefrom(104);
    int closed[] = {100, 101, 102, 103, 104, 200, 299};
    EACH(fd, closed) SHOW(fcntl(*fd, F_GETFD));
}

static void process(void) {
    SHOW(constructed), SHOW(gettid() == getpid()), SHOW(tgkill(getpid(), gettid(), 0)), SHOW(tgkill(getpid(), -1, 0));
    unsigned cpu = ~0U, node = ~0U;
    SHOW(getcpu(&cpu, &node)), SHOW(cpu != ~0U && node != ~0U), SHOW(getcpu(NULL, NULL));
    int self = pidfd_open(getpid(), 0);
    SHOW(self >= 0), SHOW_FD(pidfd_open(-1, 0)), SHOW_FD(pidfd_getfd(self, 1, 0)), SHOW_FD(pidfd_getfd(self, 999, 0));
    SHOW(pidfd_send_signal(self, 0, NULL, 0)), SHOW(pidfd_send_signal(999, 0, NULL, 0));
    char *command[] = {"sh", "-c", "exit 3", NULL};
    IN_CHILD(SHOW(execveat(AT_FDCWD, "/bin/sh", command, command + 3, 0)));
    SHOW(execveat(AT_FDCWD, "absent", command, command + 3, 0));
    SHOW(mlock2(&cpu, 1, 0)), SHOW(mlock2(&cpu, 1, MLOCK_ONFAULT)), SHOW(mlock2(&cpu, 1, 99)), SHOW(mlock2((void *)4096, 1, 0));

    size_t before = mallinfo2().uordblks;
    volatile size_t huge = SIZE_MAX / 2;
    char *block = reallocarray(strdup("kept"), 100, 500);
    SHOW(mallinfo2().uordblks - before >= 50000), puts(block);
    SHOW(reallocarray(block, huge, 3) ? 0 : -1), SHOW(reallocarray(NULL, 0, huge) != NULL);

    struct dl_find_object found;
    void *inside[] = {process, dlsym(RTLD_DEFAULT, "printf")};
    EACH(address, inside) {
        SHOW(_dl_find_object(*address, &found));
        SHOW(found.dlfo_map_start <= *address && *address < found.dlfo_map_end), SHOW(*(char *)found.dlfo_eh_frame);
        SHOW(!memcmp(found.dlfo_map_start, ELFMAG, SELFMAG)), SHOW(!!strstr(found.dlfo_link_map->l_name, "libc"));
    }
    SHOW(_dl_find_object(&found, &found));
}

static int distinct(const unsigned char *bytes) {
    char seen[256] = {0};
    int count = 0;
    for (int index = 0; index < 256; index++) count += !seen[bytes[index]]++;
    return count > 100;
}

static void randomness(void) {
    unsigned char bytes[300] = {0};
    SHOW(getrandom(bytes, 256, 0)), SHOW(distinct(bytes)), SHOW(getrandom(bytes, 1, 99));
    memset(bytes, 0, 256), arc4random_buf(bytes, 256), SHOW(distinct(bytes));
    for (int index = 0; index < 256; index++) bytes[index] = arc4random() >> 24;
    SHOW(distinct(bytes)), SHOW(arc4random_uniform(0)), SHOW(arc4random_uniform(1));
    unsigned seen = 0;
    for (int round = 0; round < 1000; round++) seen |= 1 << arc4random_uniform(7);
    SHOW(seen), SHOW(getentropy(bytes, 257));
    memset(bytes, 0, 256);
    if (old_kernel) /* glibc gives up here, and the compatibility library reads /dev/urandom */
        fprintf(stderr, "getentropy %d\n", !getentropy(bytes, 256) && distinct(bytes));
    else
        SHOW(getentropy(bytes, 256)), SHOW(distinct(bytes));
}

static void strings(void) {
    for (size_t size = 0; size < 9; size++) {
#define COPY(call) ({ char n[9] = "ab\0#####"; wchar_t w[9] = L"ab\0#####"; SHOW(call); \
                      for (int i = 0; i < 9; i++) printf("%x/%x ", n[i], w[i]); puts(""); })
        COPY(strlcpy(n, "wxyz", size)), COPY(strlcat(n, "wxyz", size));
        COPY(wcslcpy(w, L"wxyz", size)), COPY(wcslcat(w, L"wxyz", size));
        COPY(__strlcpy_chk(n, "wxyz", size, 8)), COPY(__strlcat_chk(n, "wxyz", size, 8));
        COPY(__wcslcpy_chk(w, L"wxyz", size, 8)), COPY(__wcslcat_chk(w, L"wxyz", size, 8));
        COPY((explicit_bzero(n, size), 0)), COPY((__explicit_bzero_chk(n, size, 8), 0));
    }
    char n[9] = "";
    wchar_t w[9] = L"";
    IN_CHILD(__strlcpy_chk(n, "x", 9, 8)), IN_CHILD(__strlcat_chk(n, "x", 9, 8)), IN_CHILD(__explicit_bzero_chk(n, 9, 8));
    IN_CHILD(__wcslcpy_chk(w, L"x", 9, 8)), IN_CHILD(__wcslcat_chk(w, L"x", 9, 8));
}

#define ONES "11111111111111111111111111111111"
#define ZEROS "0000000000000000000000000000000"

static void integers(void) {
    const char *texts[] = {
        "", "12x", " -0x1F", "017", "0b101", " \t+0B11z", "-0b1", "- 0b1", "0b12", "99999999999999999999", "-1",
        "0b" ONES ONES, "-0b" ONES ONES, "0b1" ONES ONES, "-0b1" ONES ONES, "-0b10" ZEROS ZEROS, "0b10" ZEROS ZEROS,
        "0b", "0b2", "00b1",
    };
    int bases[] = {0, 2, 10, 16, 36, 1, 37, -1};
    locale_t c = newlocale(LC_ALL_MASK, "C", 0);
    EACH(text, texts) EACH(base, bases) {
        wchar_t wide[99];
        mbstowcs(wide, *text, 99);
#define READ(name, start, ...) ({ __typeof__(&start[0]) end = start; errno = 0; long r = name(start, (void *)&end, *base __VA_ARGS__); \
                                  printf("%s('%s', %d) = %lx, errno %d, read %ld\n", #name, *text, *base, r, errno, end - start); })
#define READ_ALL(str, start) READ(str##tol, start), READ(str##toll, start), READ(str##toul, start), READ(str##toull, start), \
        READ(str##toimax, start), READ(str##toumax, start), READ(str##tol_l, start, , c), READ(str##toll_l, start, , c), \
        READ(str##toul_l, start, , c), READ(str##toull_l, start, , c)
        READ_ALL(str, (*text)), READ_ALL(wcs, wide);
    }
}

#define THROUGH_LIST(name, letter, call) \
    static int name(FILE *file, const letter *text, const letter *format, ...) { \
        va_list list; va_start(list, format); int result = call; va_end(list); return result; }
THROUGH_LIST(via_vsscanf, char, vsscanf(text, format, list))
THROUGH_LIST(via_vfscanf, char, vfscanf(file, format, list))
THROUGH_LIST(via_vscanf, char, vscanf(format, list))
THROUGH_LIST(via_vswscanf, wchar_t, vswscanf(text, format, list))
THROUGH_LIST(via_vfwscanf, wchar_t, vfwscanf(file, format, list))
THROUGH_LIST(via_vwscanf, wchar_t, vwscanf(format, list))

static void scanning(void) {
    const char *texts[] = {"0x1f 2.5", "7 x", "x", ""};
    EACH(text, texts) {
        wchar_t wide[99];
        mbstowcs(wide, *text, 99);
        FILE *file = fopen("input", "w");
        fputs(*text, file), fclose(file);
#define SCAN(name, ...) ({ int i = 0; float f = 0; freopen("input", "r", stdin); SHOW(name(__VA_ARGS__, &i, &f)); printf("%d %g\n", i, f); })
        SCAN(sscanf, *text, "%i %a"), SCAN(fscanf, stdin, "%i %a"), SCAN(scanf, "%i %a");
        SCAN(swscanf, wide, L"%i %a"), SCAN(via_vswscanf, NULL, wide, L"%i %a");
        SCAN(via_vsscanf, NULL, *text, "%i %a"), SCAN(via_vfscanf, stdin, NULL, "%i %a"), SCAN(via_vscanf, NULL, NULL, "%i %a");
        SCAN(fwscanf, stdin, L"%i %a"), SCAN(wscanf, L"%i %a");
        SCAN(via_vfwscanf, stdin, NULL, L"%i %a"), SCAN(via_vwscanf, NULL, NULL, L"%i %a");
    }
}

static void maths(void) {
    double values[] = {0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.6, 0.49999999999999994, 8388607.5, 0x1p52 - 0.5, 1e300, -INFINITY, NAN};
    EACH(x, values) {
        printf("%a %a %d %d\n", roundeven(*x), roundevenf(*x), __issignaling(*x), __issignalingf(*x));
        EACH(y, values) {
            printf("%a %a %a %a ", fmaximum(*x, *y), fminimum(*x, *y), fmaximum_num(*x, *y), fminimum_num(*x, *y));
            printf("%a %a %a %a\n", fmaximumf(*x, *y), fminimumf(*x, *y), fmaximum_numf(*x, *y), fminimum_numf(*x, *y));
        }
    }
    SHOW(__issignaling(SNAN)), SHOW(__issignalingf(SNANF)), SHOW(__issignaling(roundeven(SNAN)));
}

static mtx_t mutex;
static cnd_t condition;
static tss_t key;
static int ready;

static void say(void *text) { printf("destructor of %s\n", (char *)text); }
static void say_and_add(void *text) { say(text), __cxa_thread_atexit_impl(say, "a late one", &__dso_handle); }
static void once(void) { puts("once"); }

static struct timespec *soon(clockid_t clock) {
    static __thread struct timespec time;
    clock_gettime(clock, &time);
    if ((time.tv_nsec += 5000000) >= 1000000000) time.tv_sec++, time.tv_nsec -= 1000000000;
    return &time;
}

static int contend(void *unused) {
    SHOW(mtx_trylock(&mutex)), SHOW(mtx_timedlock(&mutex, soon(CLOCK_REALTIME)));
    SHOW(mtx_timedlock(&mutex, &(struct timespec){0, -1})), SHOW(tss_get(key)), SHOW(tss_set(key, "a key"));
    thrd_exit(-7);
}

static int announce(void *wake) {
    __cxa_thread_atexit_impl(say, "the first", &__dso_handle), __cxa_thread_atexit_impl(say_and_add, "the second", &__dso_handle);
    mtx_lock(&mutex), ready = 1, ((int (*)(cnd_t *))wake)(&condition), mtx_unlock(&mutex);
    return 5;
}

static int idle(void *unused) { for (;;) pause(); }

static void c11_threads(void) {
    thrd_t thread;
    int result;
    once_flag flag = ONCE_FLAG_INIT;
    call_once(&flag, once), call_once(&flag, once), thrd_yield();
    SHOW(mtx_init(&mutex, mtx_timed | mtx_recursive)), SHOW(mtx_lock(&mutex)), SHOW(mtx_trylock(&mutex));
    SHOW(tss_create(&key, say)), SHOW(tss_set(key, &key)), SHOW(tss_get(key) == &key);
    thrd_create(&thread, contend, NULL), SHOW(thrd_join(thread, &result)), SHOW(result);
    SHOW(mtx_unlock(&mutex)), SHOW(mtx_unlock(&mutex)), SHOW(mtx_unlock(&mutex)), mtx_destroy(&mutex);
    tss_delete(key), SHOW(tss_set(key, &key));

    SHOW(mtx_init(&mutex, mtx_plain)), SHOW(cnd_init(&condition)), SHOW(mtx_lock(&mutex)), SHOW(mtx_trylock(&mutex));
    SHOW(cnd_timedwait(&condition, &mutex, soon(CLOCK_REALTIME))), SHOW(cnd_timedwait(&condition, &mutex, &(struct timespec){0, -1}));
    void *wakes[] = {cnd_signal, cnd_broadcast};
    EACH(wake, wakes) {
        ready = 0, SHOW(thrd_create(&thread, announce, *wake));
        while (!ready) cnd_wait(&condition, &mutex);
        SHOW(thrd_join(thread, &result)), SHOW(result);
    }
    cnd_destroy(&condition);
    int (*volatile equal)(thrd_t, thrd_t) = thrd_equal;
    thrd_create(&thread, idle, NULL), SHOW(equal(thread, thrd_current())), SHOW(equal(thread, thread));
    SHOW(thrd_detach(thread)), SHOW(thrd_detach(thread)), SHOW(thrd_join(thrd_current(), NULL));
    SHOW(__libc_single_threaded);
    SHOW(thrd_sleep(&(struct timespec){0, 1000}, NULL)), SHOW(thrd_sleep(&(struct timespec){0, -1}, NULL));
}

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
static pthread_t sleeper;

static void *wait_on_clocks(void *unused) {
    clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME_ID};
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    EACH(clock, clocks) {
        struct timespec *end, now, bad = {0, -1};
#define TIMED(call) (end = soon(*clock), SHOW(call), clock_gettime(*clock, &now), \
                     SHOW(*clock == clocks[2] || now.tv_sec > end->tv_sec || (now.tv_sec == end->tv_sec && now.tv_nsec >= end->tv_nsec)))
#define WELL_AND_BADLY(call) (TIMED(call), end = &bad, SHOW(call))
        WELL_AND_BADLY(pthread_mutex_clocklock(&held, *clock, end)), WELL_AND_BADLY(sem_clockwait(&semaphore, *clock, end));
        WELL_AND_BADLY(pthread_rwlock_clockrdlock(&written, *clock, end));
        WELL_AND_BADLY(pthread_rwlock_clockwrlock(&written, *clock, end));
        TIMED(pthread_clockjoin_np(sleeper, NULL, *clock, end));
        for (int own = 0; own < 2; own++) {
            pthread_condattr_t settings;
            pthread_cond_t waited;
            pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
            int code;
            pthread_condattr_init(&settings), pthread_condattr_setclock(&settings, clocks[own]);
            pthread_cond_init(&waited, &settings), SHOW(pthread_mutex_clocklock(&lock, *clock, soon(*clock)));
            WELL_AND_BADLY(({ while (!(code = pthread_cond_clockwait(&waited, &lock, *clock, end))); code; }));
        }
        sem_post(&semaphore), SHOW(sem_clockwait(&semaphore, *clock, soon(*clock)));
    }
    return "joined";
}

static void clocks(void) {
    pthread_t waiter;
    void *result;
    pthread_mutex_lock(&held), pthread_rwlock_wrlock(&written), thrd_create(&sleeper, idle, NULL);
    pthread_create(&waiter, NULL, wait_on_clocks, NULL);
    SHOW(pthread_clockjoin_np(waiter, &result, CLOCK_MONOTONIC, &(struct timespec){INT32_MAX, 0})), puts(result);
}

int main(int count, char **arguments) {
    if (count > 1) refuse_new_system_calls();
    files(), process(), randomness(), strings(), integers(), scanning(), maths(), c11_threads(), clocks();
    __cxa_thread_atexit_impl(say, "the main thread", &__dso_handle);
}
