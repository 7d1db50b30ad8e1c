// The batches that the coordinator has yet to acknowledge, oldest first. The older ones may be in
// files, and the rest are in memory.
#pragma once

#include "common/map.h"
#include "uplink/spool_file.h"
#include "wire/link.pb-c.h"

#define DEFAULT_SPOOL_SIZE (256 * MIB)

struct spool_settings {
    const char *folder;
    size_t limit;    // of memory and files together
    bool is_lasting; // its files have names, and outlive the agent
};

// Zero all but the settings and the origin's identity to start.
struct spool {
    struct spool_settings settings;
    struct spool_origin origin;
    struct spooled *oldest, *newest, *unsent, *unsaved;
    struct spool_file *file; // the newest, or null
    size_t count, size, size_in_memory;

    uint64_t segment; // the last given out
    size_t segment_size;
    struct map earlier_runs; // by their ids

    uint64_t dropped; // batches
    int disk_errno;   // of the last use of a file, or why the last batches were dropped
};

// Numbers and copies the delivery. Past the limit, or if the disk fails, the oldest segments go.
void spool_add(struct spool *spool, Wire__Delivery *delivery, bool starts_segment);
// Moves all that is in memory to the disk. False if some stays.
bool spool_save(struct spool *spool);
// Takes over an earlier agent's file, whose batches must be later than all that it holds. Damaged
// ones are left out.
void spool_adopt(struct spool *spool, struct spool_file *file);

// Only whole segments can go, so the limit holds only if none grows much beyond this.
bool spool_is_segment_large(const struct spool *spool);
void spool_acknowledge(struct spool *spool, uint64_t sequence);
bool spool_holds_up_to(const struct spool *spool, uint64_t sequence);
bool spool_holds_older_than(const struct spool *spool, int64_t time_ns); // by their ends
// Whether it holds the last batch that was given a number.
bool spool_holds_last(const struct spool *spool);
// Drops everything. A run that comes back goes on with its numbers, so that it sees what it lacks.
void spool_change_run(struct spool *spool, uint64_t run);
// Files that have names stay.
void spool_fini(struct spool *spool);

// The next to send, unless `window` are on their way already.
Wire__Delivery *spool_next(struct spool *spool, uint64_t window, struct arena *arena);
// Everything must be sent again.
void spool_rewind(struct spool *spool);
