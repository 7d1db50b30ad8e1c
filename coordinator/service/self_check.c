// The coordinator's own part of 'profctl doctor'.
#include "service/state.h"

#define WANTED_DISK_BYTES (1024 * MIB)
#define RECENT_NS (3 * SECOND) // an agent that is turned away dials each second

void service_check_itself(const struct service *service, struct checkup *checkup)
{
    checkup_add_disk(checkup, "store", recording_folder(service->recording), WANTED_DISK_BYTES,
                     "profcoord --out");
    int64_t denied_ns = service->last_denial.time_ns;
    if (denied_ns && service_time_ns(service) - denied_ns < RECENT_NS)
        checkup_add(checkup, "callers", CHECK_WARNING,
                    "has just turned a caller away: %s; run 'profctl doctor' on any node that "
                    "'profctl status' lacks",
                    service->last_denial.cause);
}
