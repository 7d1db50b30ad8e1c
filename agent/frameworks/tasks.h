// Which task a thread runs, told from its stack.
#pragma once

#include "cpython/frame.h"
#include "frameworks/frameworks.h"
#include "model/sample.h"

// One for each process.
struct task_finder {
    const struct python *python;
    const struct process_info *info;
    pid_t pid;
    int title_fd;
    struct global_search ray_task_id;
    uint64_t ray_task_id_size; // of the object
    struct buffer name;        // of the task last found
    bool has_seen_task, has_seen_method;
    bool is_process_info_stale; // the caller clears it
};

struct found_task {
    enum task_source task_source; // BOND_ASYNCIO if there is none
    uint64_t execution;           // in, the thread's last; out, another if this is another
    bool is_submitting;           // to Ray
};

// `python` and `info` must outlive the finder.
void task_finder_init(struct task_finder *finder, pid_t pid, const struct python *python,
                      const struct process_info *info);
void task_finder_fini(struct task_finder *finder);

// `frames` start at the leaf. The name is in the finder only if the execution is another.
void task_find(struct task_finder *finder, const raw_frames *frames, struct found_task *found);

// For the frameworks' files: a function whose frame says something. `frame` is one of `frames`.
struct task_entry {
    const char *file; // how its path ends
    const char *function, *local;
    void (*read)(struct task_finder *finder, const raw_frames *frames,
                 const struct raw_frame *frame, struct found_task *found);
};
extern const struct task_entry dask_task_entries[],
    ray_task_entries[]; // each ends with a zeroed one

// For a task that leaves no task entry.
void ray_find_generator(struct task_finder *finder, const raw_frames *frames,
                        struct found_task *found);
