#include "service/state.h"

#define SETTLE_DELAY_MS 5 // requests that come together share a commit

int64_t service_time_ns(const struct service *service)
{
    return clock_now_ns(service->clock) - service->origin_ns;
}

void service_begin_stop(struct service *service, int64_t timeout_ns)
{
    if (service->state != RUN_RUNNING)
        return;
    service->state = RUN_DRAINING;
    service->results.length_ns = service_time_ns(service);
    service->deadline_ns = service->results.length_ns + timeout_ns;
    service->next_reassurance_ns = service->results.length_ns + SECOND;
    cluster_stop(service->cluster);
}

void service_settle_soon(struct service *service)
{
    if (uv_timer_get_due_in(&service->timer) > SETTLE_DELAY_MS)
        uv_timer_start(&service->timer, service->on_timer, SETTLE_DELAY_MS, 0);
}
