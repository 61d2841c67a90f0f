/* fmemopen as POSIX defines it. Before 2.22 it refuses an empty buffer, and reads and seeks by the first null byte. */
#include "compat.h"
#include <stdio.h>

struct memory {
    char *bytes;
    size_t capacity, length, position;
    int appends;
    char own_bytes[]; /* for a caller that brings none */
};

static size_t least(size_t one, size_t other) { return one < other ? one : other; }

static ssize_t read_memory(void *cookie, char *to, size_t count) {
    struct memory *memory = cookie;
    count = least(count, memory->length - least(memory->position, memory->length));
    memcpy(to, memory->bytes + memory->position, count);
    memory->position += count;
    return count;
}

static ssize_t write_memory(void *cookie, const char *from, size_t count) {
    struct memory *memory = cookie;
    size_t start = memory->appends ? memory->length : memory->position, room = memory->capacity - start;
    size_t terminator = !count || from[count - 1];
    if (count > room && memory->position + terminator >= memory->capacity) return fail(ENOSPC), 0;
    count = least(count, room);
    memcpy(memory->bytes + start, from, count);
    memory->position = start + count;
    if (memory->position <= memory->length) return count;
    memory->length = memory->position;
    /* In a full buffer the terminator takes the last byte's place, unless the stream appends. */
    size_t end = memory->appends ? memory->length : least(memory->length, memory->capacity - 1);
    if (terminator && end < memory->capacity) memory->bytes[end] = 0;
    return count;
}

static int seek_memory(void *cookie, off64_t *offset, int whence) {
    struct memory *memory = cookie;
    size_t position = *offset + (whence == SEEK_END ? memory->length : whence == SEEK_CUR ? memory->position : 0);
    if (position > memory->capacity) return fail(EINVAL);
    *offset = memory->position = position;
    return 0;
}

static int close_memory(void *cookie) { return free(cookie), 0; }

FILE *sitewheels_fmemopen(void *bytes, size_t capacity, const char *mode) {
    __typeof__(&sitewheels_fmemopen) native = NATIVE(fmemopen, "GLIBC_2.22");
    if (native) return native(bytes, capacity, mode);
    if (capacity > PTRDIFF_MAX) return fail(bytes ? EINVAL : ENOMEM), NULL;
    struct memory *memory = calloc(1, sizeof *memory + (bytes ? 0 : capacity));
    if (!memory) return NULL;
    *memory = (struct memory){.bytes = bytes ?: memory->own_bytes, .capacity = capacity, .appends = *mode == 'a'};
    if (*mode == 'r') memory->length = capacity;
    if (memory->appends) memory->position = memory->length = strnlen(memory->bytes, capacity);
    if (capacity && !strncmp(mode, "w+", 2)) *memory->bytes = 0;
    FILE *stream = fopencookie(memory, mode, (cookie_io_functions_t){read_memory, write_memory, seek_memory, close_memory});
    if (!stream) free(memory);
    return stream;
}
