#include "os/tids.h"

#include "os/memory.h"
#include "os/procfs.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

// What glibc has around the head of a thread's list of robust mutexes.
struct glibc_thread {
    pid_t tid;
    uint64_t last_mutex;
    struct robust_list_head head;
};
#define GLIBC_FUTEX_OFFSET (-32) // musl's is another

// glibc tells the kernel where that head is as each thread starts.
static pid_t ask_glibc(pid_t outer)
{
    remote_address head;
    struct glibc_thread thread;
    struct process_memory memory = {0};
    bool is_told = syscall(SYS_get_robust_list, outer, &head, &(size_t){0}) == 0 &&
                   process_memory_open(&memory, outer, head) &&
                   memory_read(&memory.memory, head - offsetof(struct glibc_thread, head),
                               sizeof thread, &thread) &&
                   thread.head.futex_offset == GLIBC_FUTEX_OFFSET;
    process_memory_close(&memory);
    return is_told ? thread.tid : -1;
}

static bool is_nested(pid_t pid)
{
    return procfs_pid_namespace(pid) != procfs_pid_namespace(getpid());
}

pid_t tids_inner_id(pid_t outer)
{
    pid_t inner = (pid_t)procfs_status_last(outer, "NSpid:"); // from Linux 4.1
    return inner > 0 ? inner : is_nested(outer) ? ask_glibc(outer) : outer;
}

static pid_t inner_id(const struct tids *tids, pid_t outer)
{
    return tids->is_nested ? tids_inner_id(outer) : outer;
}

void tids_init(struct tids *tids, pid_t pid)
{
    *tids = (struct tids){pid, .is_nested = is_nested(pid)};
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
