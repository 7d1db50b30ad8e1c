// Several pieces of a target, copied in one system call so that they are from nearly one moment.
#pragma once

#include "common/array.h"
#include "os/memory.h"

struct extent {
    remote_address address;
    size_t size;
};
typedef ARRAY(struct extent) extents;

// Joins it to one of the last few if they are close: one longer copy is quicker than two.
void extents_add(extents *list, struct extent extent);

struct snapshot {
    struct memory *memory;
    ARRAY(struct region) regions;
    size_t taken; // how many of them; one that could not be read is empty
    uint8_t *pool;
    size_t pool_size, pool_used;

    size_t searchable, searchable_end, cursor;
    size_t late_reads, last_late; // the second is a region
    extents used; // what fetches asked for, and so what the next snapshot should hold
};

// The pool holds all copies. Its pages count only once they are touched.
void snapshot_init(struct snapshot *snapshot, size_t pool_size);
void snapshot_fini(struct snapshot *snapshot);

// Ends the life of all earlier views.
void snapshot_begin(struct snapshot *snapshot, struct memory *memory);
size_t snapshot_add(struct snapshot *snapshot, remote_address address, size_t size);
// Adds what snapshot_fetch() is likely to be asked for, in that order. Once for each snapshot.
void snapshot_add_likely(struct snapshot *snapshot, const extents *likely);
// Copies the regions that have been added since the last time.
void snapshot_take(struct snapshot *snapshot);

// These are empty if the memory could not be read.
struct view snapshot_view(const struct snapshot *snapshot, size_t index);
struct view snapshot_read_now(struct snapshot *snapshot, remote_address address, size_t size);
// At least `size` bytes at `address`: from the likely ones, or else read now, together with the
// `before` bytes that precede them.
struct view snapshot_fetch(struct snapshot *snapshot, remote_address address, size_t size,
                           size_t before);
// Replaces `likely` with what has been fetched.
void snapshot_remember(const struct snapshot *snapshot, extents *likely);
