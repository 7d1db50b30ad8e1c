#include "common/time_slice.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

void time_slice_set(int64_t length_ns)
{
    // As in sched_setattr(2), which older C libraries lack.
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {sizeof attributes, SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
                    .runtime_ns = length_ns};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
}
