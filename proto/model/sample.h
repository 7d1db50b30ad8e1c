// What one look at one thread finds.
#pragma once

#include "common/arena.h"
#include "common/clock.h"
#include "wire/batch.pb-c.h"

#include <stdbool.h>

#define MIN_PERIOD_NS (10 * MICROSECOND)
#define MAX_PERIOD_NS SECOND
#define MAX_SEGMENT_NS MINUTE
#define MAX_TIME_NS (INT64_C(3) << 60) // the year 2079; the sum of two such times still fits

// In a dump, each suspended asyncio task is a thread with a tid from here up.
#define FIRST_SUSPENDED_TID (UINT32_C(1) << 30)

// These numbers are stored.
enum state {
    STATE_ABSENT,   // not there, or not being sampled
    STATE_PYTHON,   // running, with the GIL
    STATE_NATIVE,   // running, without it
    STATE_GIL_WAIT, // waiting for it
    STATE_BLOCKED,  // in a wait of none of the kinds below
    STATE_SLEEP,
    STATE_LOCK,
    STATE_IO,
    STATE_COUNT,
};

// What ties a thread to its task. These numbers are stored too.
enum task_source {
    TASK_SOURCE_ASYNCIO, // also for no task
    TASK_SOURCE_RAY,
    TASK_SOURCE_DASK,
    TASK_SOURCE_PROCESS,     // its whole process works for it; the name is NAME or RUN/NAME/ID
    TASK_SOURCE_RULE,        // the name is its group
    TASK_SOURCE_RULE_ID,     // the name is GROUP[ID]
    TASK_SOURCE_COROUTINE,   // the same, and it can be suspended
    TASK_SOURCE_HELPER = 16, // added to one of those: another thread or process runs the task
};

// Ids belong to a dictionary.
struct sample {
    uint32_t stack;
    uint32_t task; // a string
    enum state state;
    uint32_t task_source;
    uint32_t wait; // a string: what it is blocked on, where its state does not say all
    uint32_t span; // a string: what its framework says that its task is part of
};

// A process's memory. All 0 if it is absent.
struct rss {
    int64_t private_kib, shared_kib;
    int64_t limit_kib; // 0 for none
};

struct event {
    uint32_t process, tid;
    Wire__EventKind kind;
    const char *name, *details;
    int64_t start_ns, end_ns;
    uint64_t link; // readers give a task and its submission the same number; else 0
};

struct gpu_sample {
    uint32_t thread;
    struct sample sample;
    int64_t time_ns;
    int64_t gpu_ns, gpu_kib;
};

// Frames that stand for something other than a function.
#define MARKER_GC "[garbage collection]"
#define MARKER_CUT "[frames cut]"
#define MARKER_TORN "[torn read]"
#define MARKER_NO_FRAME "[no Python frame]"
#define MARKER_NATIVE_CUT "[native frames cut]"

// Names of waits.
#define WAIT_FOR_CHILD "child process"
#define WAIT_FOR_PIPE_TO "pipe to " // another process of the job
#define WAIT_WITH_TIMEOUT "lock, with a timeout"
#define WAIT_FOR_GPU "GPU"

const char *state_name(enum state state);
const char *state_marker(enum state state); // its name in brackets
bool state_is_running(enum state state);
bool sample_equal(struct sample a, struct sample b);
bool sample_has_same_task(struct sample a, struct sample b);
// Whether the thread itself runs a framework's task.
bool sample_has_own_task(struct sample sample);
int64_t rss_total_kib(struct rss rss);
Wire__GpuSample *gpu_sample_export(const struct gpu_sample *gpu_sample, int64_t origin_ns,
                                   struct arena *arena);
