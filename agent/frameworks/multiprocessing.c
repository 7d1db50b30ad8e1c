#include "frameworks/clues.h"

#include "common/text.h"
#include "os/procfs.h"

#define FORK_SERVER "*from multiprocessing.forkserver import main*"

// The workers that it forks keep its command line.
static bool is_fork_server(const struct clues *clues)
{
    struct process_stat stat;
    if (!clues_argument(clues, FORK_SERVER) || !procfs_stat(clues->pid, &stat))
        return false;
    struct clues parent;
    clues_init(&parent, stat.parent, NULL);
    bool is_worker = clues_argument(&parent, FORK_SERVER);
    clues_fini(&parent);
    return !is_worker;
}

bool multiprocessing_recognize(struct clues *clues, struct purpose *purpose)
{
    bool is_tracker = clues_argument(clues, "from multiprocessing.resource_tracker import *");
    if (!is_tracker && !is_fork_server(clues))
        return false;
    purpose->role = WIRE__ROLE__PYTHON_HELPER;
    text_copy_printable(purpose->title, sizeof purpose->title,
                        is_tracker ? "resource_tracker" : "forkserver");
    return true;
}
