// Each time that a task ran, as the samples show it. This is the only definition of a run.
//
// A segment yields pieces of runs. A piece that touches an end of the time sampled is open: it may
// go on in another segment. Joining is associative, so windows join what they can, sum the runs
// that are then whole, and pass the open pieces on to coarser windows and to queries.
#pragma once

#include "common/intern.h"
#include "facts/facts.h"
#include "model/dictionary.h"
#include "model/sample.h"

#define UNMEASURED (-1)

// The changes in private memory that a run caused. It cannot free more than it holds.
struct task_memory {
    int64_t added_kib, held_kib;   // at its peak, and at its end
    int64_t net_peak_kib, net_kib; // the same, if it had held plenty at its start
};

struct task_run {
    uint32_t process_row, thread_row;
    uint32_t name;  // in its list's names
    uint32_t group; // a string
    uint32_t task_source;
    bool begins_task;        // so it does not continue the piece before
    bool is_exact;           // its framework gave its times
    uint64_t process, owner; // hashes: of its process, and of what the pieces of one run share
    struct time_range time;
    struct time_range seen; // by samples; zeroed if none did
    int64_t on_stack_ns;
    struct task_memory memory;
    size_t overlaps; // other runs in its process
    // These, and `memory.added_kib`, may be UNMEASURED.
    int64_t cpu_ns;
    int64_t min_kib, max_kib; // resident in its process
    int64_t gpu_ns, gpu_kib;
};

// Set the first two, and zero the rest.
struct task_runs {
    const struct dictionary *dictionary;
    int64_t period_ns;
    ARRAY(struct task_run) list;
    struct intern names;
};

void task_runs_fini(struct task_runs *runs);

// The same under all of a process's rows.
uint64_t process_identity(const struct dictionary *dictionary, uint32_t row);
// Completes the run from its rows and name, and adds it.
void task_runs_add(struct task_runs *runs, struct task_run run, const char *name);
// Its part within the range, but with the memory of the whole piece.
void task_runs_add_piece(struct task_runs *runs, const struct facts *pieces, size_t row,
                         struct time_range range);
const char *task_run_name(const struct task_runs *runs, const struct task_run *run);

bool task_run_continues(const struct task_run *run, const struct task_run *next, int64_t period_ns);
void task_run_extend(struct task_run *run, const struct task_run *next);
// Joins the pieces of each run, adds helpers to the runs that they work for, and sorts them
// task_run_by_task_and_time().
void task_runs_join(struct task_runs *runs);
int task_run_by_task_and_time(const void *a, const void *b);
bool task_run_is_same_task(const struct task_run *a, const struct task_run *b);

// Whether it is a framework's, and not the part that a helper had in one.
bool task_run_is_own(const struct task_run *run);
// Whether no other piece can belong to it, if its node was sampled throughout `covered`.
bool task_run_is_whole(const struct task_run *run, struct time_range covered, int64_t period_ns);
// For how long an asyncio task was on no thread's stack. UNMEASURED for other tasks.
int64_t task_run_suspended_ns(const struct task_run *run);

// What runs are summed by, and what is summed.
#define TASK_RUN_LABELS (FIELD(PROCESS_ROW) | FIELD(TASK_GROUP) | FIELD(DURATION_BIN))
#define TASK_RUN_METRICS                                                                \
    (TIME_FIELDS | FIELD(FACTS) | FIELD(WALL_NS) | FIELD(SQUARES) | FIELD(LONGEST_NS) | \
     FIELD(SUSPENDED_NS) | FIELD(ADDED_KIB) | FIELD(RESIDENT_KIB))

// With those fields, and those that record a piece.
void task_runs_push_fact(const struct task_runs *runs, const struct task_run *run,
                         struct facts *facts);
