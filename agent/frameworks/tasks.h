// Follows the rules on one thread's stack: which task it runs, and what that says of its process.
//
// Of several tasks, the outermost counts. Failing that, the innermost default one does.
//
// A rule's fields are read after the stack, and have no value if its call has ended meanwhile. A
// gap in the stack can hide a rule too. Neither may hand the task to a rule that ranks lower.
#pragma once

#include "cpython/asyncio.h"
#include "frameworks/fields.h"

struct rule_match {
    const struct job_rule *rule;
    const struct raw_frame *frame;
};

// One for each process.
struct task_finder {
    const struct python *python;
    struct process_info *info;
    struct code_cache *codes;
    struct asyncio *asyncio;
    pid_t pid;
    struct buffer name, span;   // of the task last found
    bool is_process_info_stale; // the caller clears these two
    bool has_changed_process_info;

    struct field_cache fields;
    struct map labels_due_ns;
    struct map winners; // the rules that named the task when they last matched on a whole stack
    ARRAY(struct rule_match) matches; // from the root
    raw_frames awaited;
    struct buffer text, asyncio_name;

    // For Ray's readers.
    int title_fd;
    struct global_search ray_task_id;
    uint64_t ray_task_id_size; // of the object
    bool has_seen_task, has_seen_method;
};

struct found_task {
    enum task_source task_source; // TASK_SOURCE_ASYNCIO if there is none
    uint64_t execution;           // in, the thread's last; out, another if this is another
    bool is_main_thread;          // in: only its stack tells the process's role
    bool is_default;              // so a task that the thread inherits comes first
    bool is_submitting;           // to Ray
    bool is_importing;            // a library
    enum phase phase;
};

// The last three must outlive the finder.
void task_finder_init(struct task_finder *finder, pid_t pid, struct process_info *info,
                      struct code_cache *codes, struct asyncio *asyncio);
void task_finder_fini(struct task_finder *finder);

// Of the stack just read. The name and span are in the finder only if the execution is another.
// The matches stay there until the next call.
void task_find(struct task_finder *finder, const struct stack_reader *stack,
               struct found_task *found);

// In ray_tasks.c. `frames` start at the leaf, and include the match's.
void ray_read_task(struct task_finder *finder, const raw_frames *frames, struct rule_match match,
                   struct found_task *found);
// For a thread of an actor that has no other task.
void ray_find_method(struct task_finder *finder, const raw_frames *frames,
                     struct found_task *found);
