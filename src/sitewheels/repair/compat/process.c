/* The process, its memory, its randomness and its loaded files. */
#include "compat.h"
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

pid_t sitewheels_gettid(void) { return syscall(SYS_gettid); }
int sitewheels_tgkill(pid_t process, pid_t thread, int signal) { return syscall(SYS_tgkill, process, thread, signal); }
int sitewheels_getcpu(unsigned *cpu, unsigned *node) { return syscall(NR_getcpu, cpu, node, NULL); }
int sitewheels_pidfd_open(pid_t process, unsigned flags) { return syscall(NR_pidfd_open, process, flags); }
int sitewheels_pidfd_getfd(int process, int fd, unsigned flags) { return syscall(NR_pidfd_getfd, process, fd, flags); }
int sitewheels_pidfd_send_signal(int process, int signal, void *details, unsigned flags) {
    return syscall(NR_pidfd_send_signal, process, signal, details, flags);
}
int sitewheels_execveat(int folder, const char *path, char *const *arguments, char *const *variables, int flags) {
    return syscall(NR_execveat, folder, path, arguments, variables, flags);
}

int sitewheels_sched_setattr(pid_t thread, void *settings, unsigned flags) {
    return syscall(NR_sched_setattr, thread, settings, flags);
}
int sitewheels_sched_getattr(pid_t thread, void *settings, unsigned size, unsigned flags) {
    return syscall(NR_sched_getattr, thread, settings, size, flags);
}

enum { SC_MINSIGSTKSZ = 249, SC_SIGSTKSZ = 250, AUXV_MINSIGSTKSZ = 51 };
/* For kernels that do not say. It holds the registers of any processor that they know, up to AVX-512. */
enum { SIGNAL_FRAME = 4096 };

long sitewheels_sysconf(int name) {
    if (glibc_from(34) || (name != SC_MINSIGSTKSZ && name != SC_SIGSTKSZ)) return sysconf(name);
    int saved = errno;
    long frame = getauxval(AUXV_MINSIGSTKSZ);
    errno = saved;
    if (frame < SIGNAL_FRAME) frame = SIGNAL_FRAME;
    return name == SC_SIGSTKSZ ? 4 * frame : frame;
}

clock_t sitewheels_clock(void) {
    struct timespec used;
    return clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) ? -1 : used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

int sitewheels_mlock2(const void *start, size_t size, unsigned flags) {
    if (!flags) return mlock(start, size);
    int result = syscall(NR_mlock2, start, size, flags);
    return result && errno == ENOSYS ? fail(EINVAL) : result;
}

void *sitewheels_reallocarray(void *old, size_t count, size_t size) {
    if (size && count > SIZE_MAX / size) return fail(ENOMEM), NULL;
    return realloc(old, count * size);
}

struct wide_counters { size_t each[10]; };

struct wide_counters sitewheels_mallinfo2(void) {
    __typeof__(&sitewheels_mallinfo2) native = NATIVE(mallinfo2, "GLIBC_2.33");
    if (native) return native();
    union { struct mallinfo named; unsigned each[10]; } narrow = {mallinfo()};
    struct wide_counters wide;
    for (int index = 0; index < 10; index++) wide.each[index] = narrow.each[index];
    return wide;
}

ssize_t sitewheels_getrandom(void *buffer, size_t size, unsigned flags) { return syscall(NR_getrandom, buffer, size, flags); }

static int fill_randomly(char *buffer, size_t size) {
    int device = -1;
    while (size) {
        ssize_t got = device < 0 ? sitewheels_getrandom(buffer, size, 0) : read(device, buffer, size);
        if (got > 0) {
            buffer += got, size -= got;
        } else if (got == 0) {
            errno = EIO;
            break;
        } else if (errno != EINTR) {
            if (errno != ENOSYS || device >= 0 || (device = open("/dev/urandom", O_RDONLY | O_CLOEXEC)) < 0) break;
        }
    }
    if (device >= 0) close(device);
    return size ? -1 : 0;
}

int sitewheels_getentropy(void *buffer, size_t size) { return size > 256 ? fail(EIO) : fill_randomly(buffer, size); }

void sitewheels_arc4random_buf(void *buffer, size_t size) {
    if (fill_randomly(buffer, size)) abort(); /* it has no way to fail, and must not return a guessable value */
}

uint32_t sitewheels_arc4random(void) {
    uint32_t value;
    sitewheels_arc4random_buf(&value, sizeof value);
    return value;
}

uint32_t sitewheels_arc4random_uniform(uint32_t bound) {
    if (bound < 2) return 0;
    uint32_t value;
    do value = sitewheels_arc4random();
    while (value < -bound % bound); /* those would favour the small results */
    return value % bound;
}

struct found_object { uint64_t flags; uintptr_t start, end; struct link_map *map; uintptr_t unwind_table; };
struct search { uintptr_t address; struct found_object *result; };

static int look_in_object(struct dl_phdr_info *object, size_t size, void *argument) {
    struct search *search = argument;
    struct found_object found = {.start = UINTPTR_MAX};
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME) found.unwind_table = start;
        if (segment->p_type == PT_LOAD && start < found.start) found.start = start & -(uintptr_t)getpagesize();
        if (segment->p_type == PT_LOAD && end > found.end) found.end = end;
    }
    if (search->address < found.start || search->address >= found.end) return 0;
    /* The loader's list stays still during this call. */
    for (found.map = _r_debug.r_map; found.map && found.map->l_addr != object->dlpi_addr;) found.map = found.map->l_next;
    *search->result = found;
    return 1;
}

int sitewheels__dl_find_object(void *address, struct found_object *result) {
    __typeof__(&sitewheels__dl_find_object) native = NATIVE(_dl_find_object, "GLIBC_2.35");
    if (native) return native(address, result);
    return dl_iterate_phdr(look_in_object, &(struct search){(uintptr_t)address, result}) ? 0 : -1;
}

typedef void constructor(int, char **, char **);

static void construct_program(int count, char **arguments, char **variables) {
    struct link_map *program = _r_debug.r_map;
    uintptr_t values[DT_INIT_ARRAYSZ + 1] = {0};
    for (Elf64_Dyn *entry = program->l_ld; entry->d_tag; entry++)
        if (entry->d_tag <= DT_INIT_ARRAYSZ) values[entry->d_tag] = entry->d_un.d_val;
    if (values[DT_INIT]) ((constructor *)(program->l_addr + values[DT_INIT]))(count, arguments, variables);
    constructor **array = (constructor **)(program->l_addr + values[DT_INIT_ARRAY]);
    for (size_t index = 0; index < values[DT_INIT_ARRAYSZ] / sizeof *array; index++) array[index](count, arguments, variables);
}

int sitewheels___libc_start_main(void *main, int count, char **arguments, constructor *init, void *fini, void *loader_fini,
                                 void *stack) {
    return NATIVE(__libc_start_main, "GLIBC_2.2.5")(main, count, arguments, init ?: construct_program, fini, loader_fini, stack);
}
