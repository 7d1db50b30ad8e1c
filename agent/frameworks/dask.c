#include "frameworks/clues.h"

#include "common/file.h"
#include "common/text.h"

// `dask worker`, `dask-worker` or `python -m distributed.cli.dask_worker`
static bool runs_command(const struct clues *clues, const char *command)
{
    const char *entry = clues_entry_point(clues), *name = path_basename(entry);
    if (text_equal(name, "dask"))
        return text_equal(clues_next_argument(clues, entry), command);
    return (text_starts_with(name, "dask-") || text_starts_with(name, "distributed.cli.dask_")) &&
           text_ends_with(name, command);
}

// Workers are anonymous children of multiprocessing, and a client may hold the scheduler. What
// gives each away is the lock on its scratch folder.
bool dask_recognize(struct clues *clues, struct purpose *purpose)
{
    if (runs_command(clues, "scheduler") || clues_open_file(clues, "*/scheduler-*.dirlock"))
        purpose->role = WIRE__ROLE__DASK_SCHEDULER;
    else if (clues_open_file(clues, "*/worker-*.dirlock"))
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
