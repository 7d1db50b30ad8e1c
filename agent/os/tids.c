#include "os/tids.h"

#include "os/procfs.h"

#include <unistd.h>

static pid_t inner_id(const struct tids *tids, pid_t outer)
{
    return tids->is_nested ? (pid_t)procfs_status_last(outer, "NSpid:") : outer;
}

void tids_init(struct tids *tids, pid_t pid)
{
    *tids = (struct tids){
        .pid = pid,
        .is_nested = procfs_pid_namespace(pid) != procfs_pid_namespace(getpid()),
    };
    tids->inner_pid = inner_id(tids, pid);
}

void tids_fini(struct tids *tids)
{
    map_fini(&tids->outer_by_inner);
    map_fini(&tids->inner_by_outer);
}

void tids_refresh(struct tids *tids)
{
    pid_list outer_ids = {0};
    procfs_list_threads(tids->pid, &outer_ids);

    struct map known = tids->inner_by_outer;
    tids->inner_by_outer = (struct map){0};
    map_clear(&tids->outer_by_inner);
    array_each(outer, &outer_ids) {
        pid_t inner = (pid_t)map_get(&known, *outer);
        if (inner || (inner = inner_id(tids, *outer)) > 0) {
            map_put(&tids->outer_by_inner, inner, *outer);
            map_put(&tids->inner_by_outer, *outer, inner);
        }
    }
    map_fini(&known);
    array_fini(&outer_ids);
}

pid_t tids_translate(const struct tids *tids, pid_t inner)
{
    return (pid_t)map_get(&tids->outer_by_inner, inner);
}
