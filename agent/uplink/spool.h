// The batches that the coordinator has yet to acknowledge, oldest first: in memory, and past a
// share of the limit in files that have no name.
#pragma once

#include "common/arena.h"
#include "common/map.h"
#include "wire/link.pb-c.h"

#define DEFAULT_SPOOL_SIZE (256 * MIB)

struct spool_settings {
    const char *folder;
    size_t limit; // of memory and files together
};

// Zero all but the settings to start.
struct spool {
    struct spool_settings settings;
    struct spooled *oldest, *newest, *unsent;
    size_t count, size, size_in_memory;

    uint64_t run;
    uint64_t sequence, segment; // the last given out
    size_t segment_size;
    int64_t length_ns;       // of all that were ever added
    struct map earlier_runs; // by their ids

    uint64_t dropped; // batches
    int disk_errno;   // of the last use of a file
};

// Numbers and copies the delivery. Past the limit, or if the disk fails, the oldest segments go.
void spool_add(struct spool *spool, Wire__Delivery *delivery, bool starts_segment);
// Only whole segments can go, so the limit holds only if none grows much beyond this.
bool spool_is_segment_large(const struct spool *spool);
void spool_acknowledge(struct spool *spool, uint64_t sequence);
bool spool_holds_up_to(const struct spool *spool, uint64_t sequence);
// Drops everything. A run that comes back goes on with its numbers, so that it sees what it lacks.
void spool_change_run(struct spool *spool, uint64_t run);
void spool_fini(struct spool *spool);

// The next to send, unless `window` are on their way already.
Wire__Delivery *spool_next(struct spool *spool, uint64_t window, struct arena *arena);
// Everything must be sent again.
void spool_rewind(struct spool *spool);
