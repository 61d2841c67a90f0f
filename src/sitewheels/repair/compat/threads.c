/* Threads: C11's, waits on a chosen clock, and destructors of thread-local objects. */
#include "compat.h"
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <time.h>

char sitewheels___libc_single_threaded = 0;

enum { SUCCESS, BUSY, ERROR, NO_MEMORY, TIMED_OUT };

static int c11(int code) {
    return !code ? SUCCESS : code == EBUSY ? BUSY : code == ENOMEM ? NO_MEMORY : code == ETIMEDOUT ? TIMED_OUT : ERROR;
}

int sitewheels_thrd_create(pthread_t *thread, int (*start)(void *), void *argument) {
    /* An int comes back in the same register as a pointer, and thrd_join keeps only its low half. */
    return c11(pthread_create(thread, NULL, (void *)start, argument));
}
int sitewheels_thrd_join(pthread_t thread, int *result) {
    void *value;
    int code = pthread_join(thread, &value);
    if (result && !code) *result = (intptr_t)value;
    return c11(code);
}
int sitewheels_thrd_detach(pthread_t thread) { return c11(pthread_detach(thread)); }
void sitewheels_thrd_exit(int result) { pthread_exit((void *)(intptr_t)result); }
pthread_t sitewheels_thrd_current(void) { return pthread_self(); }
int sitewheels_thrd_equal(pthread_t one, pthread_t other) { return one == other; }
void sitewheels_thrd_yield(void) { sched_yield(); }
int sitewheels_thrd_sleep(const struct timespec *time, struct timespec *left) {
    int code = clock_nanosleep(CLOCK_REALTIME, 0, time, left);
    return !code ? 0 : code == EINTR ? -1 : -2;
}

int sitewheels_mtx_init(pthread_mutex_t *mutex, int kind) {
    pthread_mutexattr_t settings;
    pthread_mutexattr_init(&settings);
    pthread_mutexattr_settype(&settings, kind == 1 || kind == 3 ? PTHREAD_MUTEX_RECURSIVE : PTHREAD_MUTEX_NORMAL);
    return c11(pthread_mutex_init(mutex, &settings));
}
int sitewheels_mtx_lock(pthread_mutex_t *mutex) { return c11(pthread_mutex_lock(mutex)); }
int sitewheels_mtx_trylock(pthread_mutex_t *mutex) { return c11(pthread_mutex_trylock(mutex)); }
int sitewheels_mtx_timedlock(pthread_mutex_t *mutex, const struct timespec *end) { return c11(pthread_mutex_timedlock(mutex, end)); }
int sitewheels_mtx_unlock(pthread_mutex_t *mutex) { return c11(pthread_mutex_unlock(mutex)); }
void sitewheels_mtx_destroy(pthread_mutex_t *mutex) { pthread_mutex_destroy(mutex); }

int sitewheels_cnd_init(pthread_cond_t *condition) { return c11(pthread_cond_init(condition, NULL)); }
int sitewheels_cnd_signal(pthread_cond_t *condition) { return c11(pthread_cond_signal(condition)); }
int sitewheels_cnd_broadcast(pthread_cond_t *condition) { return c11(pthread_cond_broadcast(condition)); }
int sitewheels_cnd_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) { return c11(pthread_cond_wait(condition, mutex)); }
int sitewheels_cnd_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *end) {
    return c11(pthread_cond_timedwait(condition, mutex, end));
}
void sitewheels_cnd_destroy(pthread_cond_t *condition) { pthread_cond_destroy(condition); }

int sitewheels_tss_create(pthread_key_t *key, void (*destroy)(void *)) { return c11(pthread_key_create(key, destroy)); }
void *sitewheels_tss_get(pthread_key_t key) { return pthread_getspecific(key); }
int sitewheels_tss_set(pthread_key_t key, void *value) { return c11(pthread_setspecific(key, value)); }
void sitewheels_tss_delete(pthread_key_t key) { pthread_key_delete(key); }
void sitewheels_call_once(pthread_once_t *flag, void (*function)(void)) { pthread_once(flag, function); }

#define SECOND 1000000000L

static __int128 now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (__int128)time.tv_sec * SECOND + time.tv_nsec;
}

static int is_waitable(clockid_t clock) { return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC; }

static int has_passed(const struct timespec *end, clockid_t clock) {
    return now(clock) >= (__int128)end->tv_sec * SECOND + end->tv_nsec;
}

/* The same moment on another clock. An invalid time stays as it is, for the old function to refuse. */
static const struct timespec *convert(const struct timespec *end, clockid_t from, clockid_t to, struct timespec *out) {
    if (!end || from == to || end->tv_nsec < 0 || end->tv_nsec >= SECOND) return end;
    __int128 moment = (__int128)end->tv_sec * SECOND + end->tv_nsec - now(from);
    moment += now(to);
    int64_t bounded = moment < 0 ? 0 : moment > INT64_MAX ? INT64_MAX : moment;
    *out = (struct timespec){bounded / SECOND, bounded % SECOND};
    return out;
}

/* `wait` takes `real`, the deadline on the real-time clock, which may jump forward and end it early. */
#define WAIT_UNTIL(wait)                                                                 \
    ({                                                                                   \
        struct timespec converted;                                                       \
        int code = EINVAL;                                                               \
        while (is_waitable(clock)) {                                                     \
            const struct timespec *real = convert(end, clock, CLOCK_REALTIME, &converted); \
            if ((code = (wait)) != ETIMEDOUT || has_passed(end, clock)) break;           \
        }                                                                                \
        code;                                                                            \
    })

#define CLOCK_LOCK(name, old, type)                                                      \
    int sitewheels_##name(type *lock, clockid_t clock, const struct timespec *end) {     \
        __typeof__(&sitewheels_##name) native = NATIVE(name, "GLIBC_2.30");              \
        return native ? native(lock, clock, end) : WAIT_UNTIL(old(lock, real));          \
    }
CLOCK_LOCK(pthread_mutex_clocklock, pthread_mutex_timedlock, pthread_mutex_t)
CLOCK_LOCK(pthread_rwlock_clockrdlock, pthread_rwlock_timedrdlock, pthread_rwlock_t)
CLOCK_LOCK(pthread_rwlock_clockwrlock, pthread_rwlock_timedwrlock, pthread_rwlock_t)

int sitewheels_sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *end) {
    __typeof__(&sitewheels_sem_clockwait) native = NATIVE(sem_clockwait, "GLIBC_2.30");
    if (native) return native(semaphore, clock, end);
    int error = WAIT_UNTIL(sem_timedwait(semaphore, real) ? errno : 0);
    return error ? fail(error) : 0;
}

int sitewheels_pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock, const struct timespec *end) {
    __typeof__(&sitewheels_pthread_clockjoin_np) native = NATIVE(pthread_clockjoin_np, "GLIBC_2.31");
    if (native) return native(thread, result, clock, end);
    return WAIT_UNTIL(real ? pthread_timedjoin_np(thread, result, real) : pthread_join(thread, result));
}

/* No function tells a condition's clock, and the bit that holds it differs between releases. It is the one bit that
 * is set in a fresh monotonic condition, since a fresh real-time one is all zeros. */
static clockid_t clock_of(const pthread_cond_t *condition) {
    pthread_condattr_t settings;
    pthread_cond_t monotonic = PTHREAD_COND_INITIALIZER;
    pthread_condattr_init(&settings);
    pthread_condattr_setclock(&settings, CLOCK_MONOTONIC);
    pthread_cond_init(&monotonic, &settings);
    for (size_t index = 0; index < sizeof monotonic; index++)
        if (monotonic.__size[index] & condition->__size[index]) return CLOCK_MONOTONIC;
    return CLOCK_REALTIME;
}

int sitewheels_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                                      const struct timespec *end) {
    __typeof__(&sitewheels_pthread_cond_clockwait) native = NATIVE(pthread_cond_clockwait, "GLIBC_2.30");
    if (native) return native(condition, mutex, clock, end);
    if (!is_waitable(clock)) return EINVAL;
    struct timespec converted;
    int code = pthread_cond_timedwait(condition, mutex, convert(end, clock, clock_of(condition), &converted));
    /* Waiting again could miss a signal; callers must bear a spurious wake-up anyway. */
    return code == ETIMEDOUT && !has_passed(end, clock) ? 0 : code;
}

struct destructor { void (*run)(void *); void *object; struct destructor *next; };
static pthread_key_t destructors;
int __cxa_atexit(void (*)(void *), void *, void *);

static void destroy_all(struct destructor *last) {
    for (; last; last = pthread_getspecific(destructors)) { /* a destructor may add more */
        pthread_setspecific(destructors, last->next);
        last->run(last->object);
        free(last);
    }
}

static void destroy_at_exit(void *unused) { destroy_all(pthread_getspecific(destructors)); }

static void set_up_destructors(void) {
    if (pthread_key_create(&destructors, (void *)destroy_all)) abort();
    __cxa_atexit(destroy_at_exit, NULL, NULL); /* exit() does not run the destructors of keys */
}

int sitewheels___cxa_thread_atexit_impl(void (*run)(void *), void *object, void *owner) {
    __typeof__(&sitewheels___cxa_thread_atexit_impl) native = NATIVE(__cxa_thread_atexit_impl, "GLIBC_2.18");
    if (native) return native(run, object, owner);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static void *pinned;
    pthread_once(&once, set_up_destructors);
    Dl_info file; /* the destructor's code must outlive a dlclose */
    if (__atomic_exchange_n(&pinned, owner, __ATOMIC_RELAXED) != owner && dladdr(owner, &file))
        if (!dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) dlerror();
    struct destructor *added = malloc(sizeof *added);
    if (!added) abort();
    *added = (struct destructor){run, object, pthread_getspecific(destructors)};
    return pthread_setspecific(destructors, added) ? -1 : 0;
}
