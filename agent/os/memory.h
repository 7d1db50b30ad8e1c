// Another process's memory, read only. It changes while we read it, and may hold anything.
#pragma once

#include "common/base.h"

#include <string.h>
#include <sys/types.h>

typedef uint64_t remote_address;

// The smallest that any architecture has: a read within one fails or succeeds whole.
#define PAGE_BYTES 4096

struct region {
    remote_address address;
    size_t size;
    void *copy;
};

struct memory {
    // Copies regions in order, as close together in time as it can, and returns how many were read
    // before the first that failed. Sets errno if that is not all.
    size_t (*gather)(struct memory *memory, const struct region *regions, size_t count);
};

MUST_CHECK bool memory_read(struct memory *memory, remote_address address, size_t size, void *copy);
uint64_t memory_word(struct memory *memory, remote_address address); // 0 if unreadable

struct process_memory {
    struct memory memory;
    pid_t pid;
    int fd; // of /proc/PID/mem, where process_vm_readv is forbidden
};

// `mapped` is any readable address. Sets errno on failure. Close it either way.
MUST_CHECK bool process_memory_open(struct process_memory *memory, pid_t pid,
                                    remote_address mapped);
void process_memory_close(struct process_memory *memory);

// A copy of a remote struct. A field that is not wholly inside it reads as 0.
struct view {
    const uint8_t *bytes;
    size_t size;
};

static inline uint64_t view_field(struct view view, int64_t offset, size_t size)
{
    uint64_t value = 0; // little-endian, like every target
    if (offset >= 0 && (size_t)offset + size <= view.size)
        memcpy(&value, view.bytes + offset, size);
    return value;
}

static inline uint64_t view_word(struct view view, int64_t offset)
{
    return view_field(view, offset, 8);
}

static inline int32_t view_int(struct view view, int64_t offset)
{
    return (int32_t)view_field(view, offset, 4);
}

static inline uint8_t view_byte(struct view view, int64_t offset)
{
    return (uint8_t)view_field(view, offset, 1);
}

static inline struct view view_from(struct view view, size_t offset)
{
    return offset < view.size ? (struct view){view.bytes + offset, view.size - offset}
                              : (struct view){0};
}
