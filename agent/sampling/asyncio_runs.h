// Tells asyncio tasks of one name apart, and notes when each began and ended. Samples alone cannot:
// a task may wait for long before it first runs for a tick, and after it last does.
#pragma once

#include "cpython/asyncio_list.h"
#include "sampling/recorder.h"

// Zeroed is empty.
struct asyncio_runs {
    struct map by_task; // by a hash of its address and name
    ARRAY(struct asyncio_run *) all;
    struct map counts; // of the sampled ones, by a hash of their name
    asyncio_task_list listed;
    int64_t next_listing_ns;
    struct buffer name;
};

// What they are read from, and recorded in.
struct asyncio_source {
    struct asyncio *asyncio;
    const struct python *python;
    const struct threads *threads;
    struct recorder *recorder;
    uint32_t process_row;
    int64_t now_ns;
};

// Records the ends of those that are left.
void asyncio_runs_fini(struct asyncio_runs *runs, const struct asyncio_source *source);

// The name for a sample of this task. From the second task of one name on, it ends in " #2" and so
// on.
const char *asyncio_runs_sample(struct asyncio_runs *runs, const struct asyncio_source *source,
                                remote_address task, const char *name);
// Lists the tasks when that is due, and records those that have been sampled and have ended.
void asyncio_runs_update(struct asyncio_runs *runs, const struct asyncio_source *source);
