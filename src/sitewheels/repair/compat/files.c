/* Files and descriptors. */
#include "compat.h"
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

int sitewheels_fstatat(int folder, const char *path, struct stat *out, int flags) {
    return syscall(SYS_newfstatat, folder, path, out, flags);
}
int sitewheels_stat(const char *path, struct stat *out) { return sitewheels_fstatat(AT_FDCWD, path, out, 0); }
int sitewheels_lstat(const char *path, struct stat *out) {
    return sitewheels_fstatat(AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW);
}
int sitewheels_fstat(int fd, struct stat *out) { return syscall(SYS_fstat, fd, out); }
ALIAS(fstatat64, fstatat);
ALIAS(stat64, stat);
ALIAS(lstat64, lstat);
ALIAS(fstat64, fstat);

int sitewheels_mknodat(int folder, const char *path, mode_t mode, dev_t device) {
    return device > UINT_MAX ? fail(EINVAL) : syscall(SYS_mknodat, folder, path, mode, device);
}
int sitewheels_mknod(const char *path, mode_t mode, dev_t device) {
    return sitewheels_mknodat(AT_FDCWD, path, mode, device);
}

struct extended_stat {
    uint32_t mask, block_size;
    uint64_t attributes;
    uint32_t links, user, group, mode;
    uint64_t inode, size, blocks, known_attributes;
    struct { int64_t seconds, nanoseconds; } accessed, born, changed, modified;
    uint32_t special_major, special_minor, device_major, device_minor;
    uint64_t spare[14];
};

int sitewheels_statx(int folder, const char *path, int flags, unsigned mask, struct extended_stat *out) {
    int result = syscall(NR_statx, folder, path, flags, mask, out);
    if (result == 0 || errno != ENOSYS) return result;
    struct stat old;
    if (flags & ~(AT_EMPTY_PATH | AT_NO_AUTOMOUNT | AT_SYMLINK_NOFOLLOW)) return fail(EINVAL);
    if (sitewheels_fstatat(folder, path, &old, flags)) return -1;
    *out = (struct extended_stat){
        .mask = 0x7ff, /* STATX_BASIC_STATS */
        .block_size = old.st_blksize, .links = old.st_nlink, .user = old.st_uid, .group = old.st_gid,
        .mode = old.st_mode, .inode = old.st_ino, .size = old.st_size, .blocks = old.st_blocks,
        .accessed = {old.st_atim.tv_sec, old.st_atim.tv_nsec},
        .changed = {old.st_ctim.tv_sec, old.st_ctim.tv_nsec},
        .modified = {old.st_mtim.tv_sec, old.st_mtim.tv_nsec},
        .special_major = major(old.st_rdev), .special_minor = minor(old.st_rdev),
        .device_major = major(old.st_dev), .device_minor = minor(old.st_dev),
    };
    return 0;
}

int sitewheels_renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags) {
    if (!flags) return renameat(from_folder, from, to_folder, to);
    int result = syscall(NR_renameat2, from_folder, from, to_folder, to, flags);
    return result && errno == ENOSYS ? fail(EINVAL) : result;
}

ssize_t sitewheels_copy_file_range(int from, off_t *from_at, int to, off_t *to_at, size_t size, unsigned flags) {
    return syscall(NR_copy_file_range, from, from_at, to, to_at, size, flags);
}

int sitewheels_memfd_create(const char *name, unsigned flags) { return syscall(NR_memfd_create, name, flags); }

ssize_t sitewheels_getdents64(int fd, void *buffer, size_t size) {
    return syscall(SYS_getdents64, fd, buffer, size > INT_MAX ? INT_MAX : size);
}

#define VECTORED(verb)                                                                                    \
    ssize_t sitewheels_p##verb##v2(int fd, const struct iovec *parts, int count, off_t at, int flags) {   \
        ssize_t result = syscall(NR_p##verb##v2, fd, parts, count, at, 0L, flags);                        \
        if (result >= 0 || errno != ENOSYS) return result;                                                \
        if (flags) return fail(ENOTSUP);                                                                  \
        return at == -1 ? verb##v(fd, parts, count) : p##verb##v(fd, parts, count, at);                   \
    }                                                                                                     \
    ALIAS(p##verb##v64v2, p##verb##v2)
VECTORED(read);
VECTORED(write);

int sitewheels_close_range(unsigned first, unsigned last, int flags) { return syscall(NR_close_range, first, last, flags); }

/* It is called between fork and exec, so it must not allocate. */
void sitewheels_closefrom(int first) {
    if (first < 0) first = 0;
    if (sitewheels_close_range(first, UINT_MAX, 0) == 0) return;
    int listing = open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
    if (listing < 0) {
        for (long fd = first, end = sysconf(_SC_OPEN_MAX); fd < end; fd++) close(fd);
        return;
    }
    struct entry { uint64_t inode, next; uint16_t size; char type, name[]; };
    char entries[1024] __attribute__((aligned(8)));
    for (ssize_t size; (size = sitewheels_getdents64(listing, entries, sizeof entries)) > 0;)
        for (char *at = entries; at < entries + size; at += ((struct entry *)at)->size) {
            const char *digit = ((struct entry *)at)->name;
            int fd = 0;
            while (*digit >= '0' && *digit <= '9') fd = fd * 10 + *digit++ - '0';
            if (!*digit && fd >= first && fd != listing) close(fd);
        }
    close(listing);
}

int sitewheels_epoll_pwait2(int fd, void *events, int most, const struct timespec *timeout, const void *signals) {
    return syscall(NR_epoll_pwait2, fd, events, most, timeout, signals, sizeof(uint64_t));
}
