// What /proc says of a process. Any of it fails, setting errno, when the process is gone.
#pragma once

#include "common/array.h"
#include "common/buffer.h"

#include <sys/types.h>

typedef ARRAY(pid_t) pid_list;

struct process_stat {
    char name[32];
    char state;
    pid_t parent, group, session;
    int core; // that it runs on, waits for, or last ran on
    bool is_kernel_thread;
    bool is_fork;                    // it has not called exec since
    bool is_image_shown;             // it is not, for a process that we may not read
    int64_t cpu_ns, children_cpu_ns; // in steps of 10 ms; the second of those that it has reaped
    uint64_t start_ticks;
    uint64_t virtual_size;
    uint64_t image;                         // changes on exec
    uint64_t minor_faults, children_faults; // the second of those that it has reaped
    int exit_status; // as waitpid() gives it, from the moment it begins to die
};

int procfs_open(pid_t pid, const char *name);
MUST_CHECK bool procfs_read(pid_t pid, const char *name, size_t limit, struct buffer *contents);
MUST_CHECK bool procfs_link(pid_t pid, const char *name, char *target, size_t capacity);

MUST_CHECK bool procfs_stat(pid_t pid, struct process_stat *stat);
MUST_CHECK bool procfs_parse_stat(const char *text, struct process_stat *stat);
// A number from the line of /proc/PID/status that starts with `key`, such as "Uid:"; else -1.
int64_t procfs_status_first(pid_t pid, const char *key);
int64_t procfs_status_last(pid_t pid, const char *key);

// The process's CPU clock; -1 for a thread's id, or a process that is gone. One cheap system call.
int64_t procfs_cpu_ns(pid_t pid);
uint64_t procfs_pid_namespace(pid_t pid);

// How many threads it has, or 0. One cheap system call.
size_t procfs_count_threads(pid_t pid);
void procfs_list_threads(pid_t pid, pid_list *tids);

// The numeric names in a folder, such as /proc.
void procfs_list(const char *folder, pid_list *ids);
// The paths of up to `limit` open files and pipes, each ending with a NUL.
void procfs_open_files(pid_t pid, size_t limit, struct buffer *paths);
// Opens the regular file with this path among the first `limit` that the process has open; else -1.
int procfs_reopen(pid_t pid, const char *path, size_t limit);

// The last id given to a process or thread, from an open /proc/loadavg; 0 if it does not say.
pid_t procfs_last_pid(int loadavg_fd);
// False if /proc belongs to another PID namespace, so that its numbers are not ours.
bool procfs_is_ours(void);
