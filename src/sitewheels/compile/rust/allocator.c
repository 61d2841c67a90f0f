/* mimalloc for one extension module. The linker's --wrap sends the module's own calls here, from Rust
 * and from C alike. Nothing is exported, so Python and every other library keep the C library's malloc. */

#define _GNU_SOURCE
#include <sys/mman.h>

/* Huge pages multiply what each thread holds: 4 times the memory with 64 threads. mimalloc's own switch
 * turns them off for the whole process, so turn its advice round instead: that touches only its memory. */
#define madvise(start, size, advice) madvise(start, size, (advice) == MADV_HUGEPAGE ? MADV_NOHUGEPAGE : (advice))
#define MI_DEFAULT_ALLOW_THP 1

#define MI_DEFAULT_ARENA_RESERVE (64L * 1024L) /* in KiB; the default of 1 GiB counts against `ulimit -v` */
#define MI_SKIP_COLLECT_ON_EXIT 1
#define MI_NO_CXX_NEW_HANDLER 1
#define MI_PROFILE 0
#define MI_STATS 0
#define NDEBUG 1
#include "static.c"

void __real_free(void *block);
void *__real_realloc(void *block, size_t size);

void *__wrap_malloc(size_t size) { return mi_malloc(size); }

void *__wrap_calloc(size_t count, size_t size) { return mi_calloc(count, size); }

/* A block may come from the C library all the same (realpath, strdup, posix_memalign), and goes back to it. */
void __wrap_free(void *block) {
    if (!mi_cfree(block)) __real_free(block);
}

void *__wrap_realloc(void *block, size_t size) {
    return !block || mi_any_heap_contains(block) ? mi_realloc(block, size) : __real_realloc(block, size);
}
