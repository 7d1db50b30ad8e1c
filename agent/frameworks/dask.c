#include "frameworks/process_facts.h"

#include "common/file.h"
#include "common/text.h"
#include "os/procfs.h"

// `dask worker`, `dask-worker` or `python -m distributed.cli.dask_worker`
static bool runs_command(const struct process_facts *facts, const char *command)
{
    const char *entry = process_facts_entry_point(facts), *name = path_basename(entry);
    if (text_equal(name, "dask"))
        return text_equal(process_facts_next_argument(facts, entry), command);
    return (text_starts_with(name, "dask-") || text_starts_with(name, "distributed.cli.dask_")) &&
           text_ends_with(name, command);
}

// A forked child has its parent's files open too.
static bool holds_lock(struct process_facts *facts, const char *pattern,
                       const struct process_info *info)
{
    const char *lock = process_facts_open_file(facts, pattern);
    struct process_stat stat;
    if (!lock || !role_is_plain(info->role) || !procfs_stat(facts->pid, &stat))
        return lock;
    struct process_facts parent;
    process_facts_init(&parent, stat.parent, NULL);
    const char *parents = process_facts_open_file(&parent, pattern);
    bool is_its_own = !parents || !text_equal(parents, lock);
    process_facts_fini(&parent);
    return is_its_own;
}

// Workers are anonymous children of multiprocessing, and a client may hold the scheduler. What
// gives each away is the lock on its scratch folder.
bool dask_recognize(struct process_facts *facts, struct process_info *info)
{
    if (runs_command(facts, "scheduler") || holds_lock(facts, "*/scheduler-*.dirlock", info))
        info->role = WIRE__ROLE__DASK_SCHEDULER;
    else if (holds_lock(facts, "*/worker-*.dirlock", info))
        info->role = WIRE__ROLE__DASK_WORKER;
    else if (runs_command(facts, "worker"))
        info->role = process_facts_argument(facts, "--no-nanny") ? WIRE__ROLE__DASK_WORKER
                                                                 : WIRE__ROLE__DASK_NANNY;
    else
        return false;
    info->is_head = info->role == WIRE__ROLE__DASK_SCHEDULER;
    if (text_starts_with(info->title, "python") || text_equal(info->title, "dask"))
        info->title[0] = 0; // says no more than the role
    return true;
}

// A cluster that was started by itself serves any client. One that a script started is its job.
void dask_name_job(struct process_info *info)
{
    bool is_bare_scheduler = info->role == WIRE__ROLE__DASK_SCHEDULER &&
                             (!*info->title || text_ends_with(info->title, "scheduler"));
    if (info->is_root && (is_bare_scheduler || info->role == WIRE__ROLE__DASK_WORKER ||
                          info->role == WIRE__ROLE__DASK_NANNY))
        labels_set(&info->labels, LABEL_JOB, "Dask cluster");
}
