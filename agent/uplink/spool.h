// The batches that the coordinator has yet to acknowledge, oldest first. Zeroed is empty.
#pragma once

#include "common/base.h"
#include "proto/link.pb-c.h"

#define SPOOL_SIZE (64 * MIB)

struct spooled {
    struct spooled *next;
    Wire__Delivery delivery;
    Wire__Tally tally;
    Wire__Probe probe;
    uint8_t batch[];
};

struct spool {
    struct spooled *oldest, *newest;
    struct spooled *unsent;
    size_t count, size;
    uint64_t sequence, segment; // the last given out
    uint64_t dropped;           // batches
};

// Numbers and copies the delivery. Past `limit` bytes, the oldest segments go.
void spool_add(struct spool *spool, const Wire__Delivery *delivery, bool starts_segment,
               size_t limit);
void spool_acknowledge(struct spool *spool, uint64_t sequence);
// Drops everything, and numbers from 1 again.
void spool_clear(struct spool *spool);

// The next to send, unless `window` are on their way already.
Wire__Delivery *spool_next(struct spool *spool, uint64_t window);
// Everything must be sent again.
void spool_rewind(struct spool *spool);
