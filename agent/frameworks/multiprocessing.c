#include "frameworks/process_facts.h"

#include "common/text.h"
#include "os/procfs.h"

#define FORK_SERVER "*from multiprocessing.forkserver import main*"

// The workers that it forks keep its command line.
static bool is_fork_server(const struct process_facts *facts)
{
    struct process_stat stat;
    if (!process_facts_argument(facts, FORK_SERVER) || !procfs_stat(facts->pid, &stat))
        return false;
    struct process_facts parent;
    process_facts_init(&parent, stat.parent, NULL);
    bool is_worker = process_facts_argument(&parent, FORK_SERVER);
    process_facts_fini(&parent);
    return !is_worker;
}

bool multiprocessing_recognize(struct process_facts *facts, struct process_info *info)
{
    bool is_tracker =
        process_facts_argument(facts, "from multiprocessing.resource_tracker import *");
    if (!is_tracker && !is_fork_server(facts))
        return false;
    info->role = WIRE__ROLE__PYTHON_HELPER;
    text_copy_printable(info->title, sizeof info->title,
                        is_tracker ? "resource_tracker" : "forkserver");
    return true;
}
