// The batches that the coordinator has yet to acknowledge, oldest first. Zeroed is empty.
#pragma once

#include "common/arena.h"
#include "proto/link.pb-c.h"

#define SPOOL_SIZE (64 * MIB)

struct spooled {
    struct spooled *next;
    uint64_t sequence, segment;
    size_t size;
    uint8_t packed[];
};

struct spool {
    struct spooled *oldest, *newest;
    struct spooled *unsent;
    size_t count, size;
    uint64_t sequence, segment; // the last given out
    uint64_t dropped;           // batches
};

// Numbers and copies the delivery. Past `limit` bytes, the oldest segments go.
void spool_add(struct spool *spool, Wire__Delivery *delivery, bool starts_segment, size_t limit);
void spool_acknowledge(struct spool *spool, uint64_t sequence);
// Drops everything, and numbers from 1 again.
void spool_clear(struct spool *spool);

// The next to send, unless `window` are on their way already.
Wire__Delivery *spool_next(struct spool *spool, uint64_t window, struct arena *arena);
// Everything must be sent again.
void spool_rewind(struct spool *spool);
