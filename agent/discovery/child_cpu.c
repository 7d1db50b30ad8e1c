#include "discovery/child_cpu.h"

#include "common/base.h"

void child_cpu_restart(struct child_cpu *account, int64_t reaped_ns)
{
    *account = (struct child_cpu){reaped_ns, reaped_ns, reaped_ns};
}

void child_cpu_explain(struct child_cpu *account, const struct child_cpu *childs, int64_t own_ns)
{
    account->explained_ns += childs->explained_ns + own_ns;
}

int64_t child_cpu_take_missed(struct child_cpu *account, bool is_last)
{
    int64_t reaped_ns = is_last ? account->reaped_ns : account->settled_ns;
    int64_t missed_ns = MAX(reaped_ns - account->explained_ns, 0);
    account->explained_ns += missed_ns;
    account->settled_ns = account->reaped_ns;
    return missed_ns;
}
