// A process's threads, and which of them deserve a look in each tick.
#pragma once

#include "sampling/program.h"
#include "sampling/thread.h"

struct roster {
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

// Both must outlive the roster.
void roster_init(struct roster *roster, const struct program *program,
                 struct thread_context *context);
void roster_fini(struct roster *roster);

enum target_outcome {
    TARGET_SAMPLED,
    TARGET_LATE, // ran out of time: some threads keep their previous sample
    TARGET_UNREADABLE,
};

MUST_CHECK enum target_outcome roster_sample(struct roster *roster, int64_t deadline_ns);
// The next tick reads every stack again, also of threads that have not moved.
void roster_forget_stacks(struct roster *roster);
// Errs towards yes, for threads that are not watched.
bool roster_has_run_since(const struct roster *roster, int64_t then_ns);
