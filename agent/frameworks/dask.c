#include "frameworks/clues.h"

#include "common/file.h"
#include "common/text.h"
#include "os/procfs.h"

// `dask worker`, `dask-worker` or `python -m distributed.cli.dask_worker`
static bool runs_command(const struct clues *clues, const char *command)
{
    const char *entry = clues_entry_point(clues), *name = path_basename(entry);
    if (text_equal(name, "dask"))
        return text_equal(clues_next_argument(clues, entry), command);
    return (text_starts_with(name, "dask-") || text_starts_with(name, "distributed.cli.dask_")) &&
           text_ends_with(name, command);
}

// A forked child has its parent's files open too.
static bool holds_lock(struct clues *clues, const char *pattern, const struct purpose *purpose)
{
    const char *lock = clues_open_file(clues, pattern);
    struct process_stat stat;
    if (!lock || purpose->role != WIRE__ROLE__PYTHON || !procfs_stat(clues->pid, &stat))
        return lock;
    struct clues parent;
    clues_init(&parent, stat.parent, NULL);
    const char *parents = clues_open_file(&parent, pattern);
    bool is_its_own = !parents || !text_equal(parents, lock);
    clues_fini(&parent);
    return is_its_own;
}

// Workers are anonymous children of multiprocessing, and a client may hold the scheduler. What
// gives each away is the lock on its scratch folder.
bool dask_recognize(struct clues *clues, struct purpose *purpose)
{
    if (runs_command(clues, "scheduler") || holds_lock(clues, "*/scheduler-*.dirlock", purpose))
        purpose->role = WIRE__ROLE__DASK_SCHEDULER;
    else if (holds_lock(clues, "*/worker-*.dirlock", purpose))
        purpose->role = WIRE__ROLE__DASK_WORKER;
    else if (runs_command(clues, "worker"))
        purpose->role =
            clues_argument(clues, "--no-nanny") ? WIRE__ROLE__DASK_WORKER : WIRE__ROLE__DASK_NANNY;
    else
        return false;
    purpose->is_head = purpose->role == WIRE__ROLE__DASK_SCHEDULER;
    if (text_starts_with(purpose->title, "python") || text_equal(purpose->title, "dask"))
        purpose->title[0] = 0; // says no more than the role
    return true;
}
