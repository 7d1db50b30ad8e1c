// A process's threads, and which of them deserve a look in each tick.
#pragma once

#include "discovery/program.h"
#include "sampling/thread.h"

struct thread_table {
    const struct program *program;
    struct thread_context *context;
    struct tids tids;
    struct map by_tid;

    // The watched get a look in each tick: those that ran lately, and the GILs' last holders. The
    // rest are swept when something says that one of them may have woken.
    thread_list threads, watched;
    size_t next_watched, next_swept, sweep_left;
    size_t sweep_all_left; // a GIL says nothing of threads without Python, so most sweeps skip them
    size_t listed_count;   // of all its threads, with native frames

    bool is_sweep_owed; // one has passed over a thread that has long been idle

    int64_t ran_ns, looked_ns, stirred_ns;
    int64_t native_work_ns; // when threads that we do not watch were last seen to have run
    int64_t unexplained_cpu_ns, next_patrol_ns, next_count_ns;
};

// Both must outlive the table.
void thread_table_init(struct thread_table *table, const struct program *program,
                       struct thread_context *context);
void thread_table_fini(struct thread_table *table);

enum target_outcome {
    TARGET_SAMPLED,
    TARGET_LATE, // ran out of time: some threads keep their previous sample
    TARGET_UNREADABLE,
};

MUST_CHECK enum target_outcome thread_table_sample(struct thread_table *table, int64_t allowed_ns);
// The next tick reads every stack again, also of threads that have not moved.
void thread_table_forget_stacks(struct thread_table *table);
// Errs towards yes, for threads that are not watched.
bool thread_table_has_run_since(const struct thread_table *table, int64_t then_ns);
