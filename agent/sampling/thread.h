// One OS thread of a target: its stack, state and name.
#pragma once

#include "cpython/asyncio.h"
#include "cpython/thread_names.h"
#include "frameworks/tasks.h"
#include "os/kernel_thread.h"
#include "sampling/allocation_sites.h"
#include "sampling/asyncio_runs.h"
#include "sampling/code_origin.h"
#include "sampling/core_reader.h"
#include "sampling/native_sampler.h"
#include "sampling/recorder.h"
#include "sampling/trainer.h"

#define NO_ROW UINT32_MAX

struct shared_task {
    char *name;
    uint32_t task_source;
    uint64_t execution; // 0 for none
};

// What the threads of one process share.
struct thread_context {
    struct program *program;
    const struct python *python; // null in a process that has none
    struct memory *memory;
    struct recorder *recorder;
    struct stack_reader *reader;
    struct native_scratch *scratch;
    struct unwinder *unwinder; // null unless native frames are wanted
    uint32_t process_row;
    int64_t now_ns, last_tick_ns;

    struct threads threads;
    struct code_cache codes;
    struct source_queue files;
    struct asyncio asyncio;
    struct asyncio_runs asyncio_runs;
    struct task_finder tasks;
    struct shared_task shared_task; // for the threads that have none
    bool have_tasks_changed;
    bool uses_a_gpu;
    struct wait_names waits;
    struct thread_names names;
    size_t core_copiers;     // see core_reader.h
    int64_t names_read_ns;   // 0 when threads have come or gone since
    uint64_t threads_cpu_ns; // what all the looks have found
    bool is_cpu_pending;     // a look in this tick left some uncounted
    struct buffer text;
};

// The thread in one interpreter.
struct visit {
    struct thread_state state;
    struct stack_cache cache;
    uint64_t gil_switches; // when its stack was read
};

struct thread {
    struct kernel_thread kernel;
    ARRAY(struct visit) visits; // oldest interpreter first
    size_t visit_count;         // those past it keep only their cache

    struct thread_usage usage;
    struct thread_wait wait;
    bool is_peer_unknown; // of what it waits on
    int64_t usage_read_ns, turn_began_ns;
    int64_t ran_ns;         // when it was last seen to have run
    bool is_watched;        // the target's
    bool wakes_without_gil; // it has gone from a wait straight to native code
    bool is_gone;
    bool is_stack_known; // it has been read since the visits changed
    bool is_stack_whole, is_stack_in_doubt;
    bool may_have_moved;   // it has run since then
    bool is_at_safe_point; // its leaf is at an instruction that cannot release the GIL by choice
    bool is_fetching;      // its leaf calls a method that waits for a GPU's result
    struct core_reader core_reader;

    char *name;
    int64_t first_seen_ns, named_ns, next_naming_ns;
    uint32_t row;
    struct sample sample;
    uint32_t python_stack; // the sample's, without native frames
    recorded_frames recorded;
    struct native_sampler native;
    uint64_t execution; // of the task that its stack shows; 0 for none
    bool has_shared_task, has_default_task;
    enum phase phase;
    struct trainer *trainer; // null until it shows a sign of training
    int64_t moved_ns;        // when its Python stack last changed

    // For the memory attribution.
    int64_t looked_ns;
    struct sample earlier; // before that look
    bool has_left_task;
    uint64_t faults, charged_faults, faults_read_cpu_ns;
    int64_t held_bytes;  // what it has added within its task
    uint64_t faults_now; // in the moment after its stack was read
    struct allocation_sites allocations;
    bool is_importing;
};
typedef ARRAY(struct thread *) thread_list;

struct thread *thread_create(pid_t pid, pid_t tid, int64_t now_ns);
// Records that the thread is absent from now on.
void thread_destroy(struct thread *thread, struct thread_context *context);

// Whether it was the last to hold a GIL, so that it can have run without a switch.
bool thread_is_last_holder(const struct thread *thread, const struct thread_context *context);
// Records the thread's sample for this slot. False if it, or one of its thread states, is gone.
MUST_CHECK bool thread_sample(struct thread *thread, struct thread_context *context);

// Names the peer that it waits on, if that was put off.
void thread_find_peer(struct thread *thread, struct thread_context *context);
// Moves its sample to the row and dictionary that it should now have; `from` holds its ids.
void thread_restate(struct thread *thread, struct thread_context *context,
                    const struct dictionary *from);
// It goes on, with native frames alone.
void thread_leave_python(struct thread *thread, struct thread_context *context);
void thread_leave_shared_task(struct thread *thread, struct thread_context *context);
