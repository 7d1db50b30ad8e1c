#include "service/maintenance.h"

#define MAX_DROP_INTERVAL_NS (10 * SECOND)
#define THINNING_INTERVAL_NS (2 * SECOND)

static void begin_step(struct maintenance *maintenance);

static void compute(uv_work_t *work)
{
    compactor_compute(((struct maintenance *)work->data)->compactor);
}

static void finish_step(uv_work_t *work, int status)
{
    (void)status;
    struct maintenance *maintenance = work->data;
    compactor_finish_step(maintenance->compactor);
    maintenance->is_busy = false;
    begin_step(maintenance);
}

static void begin_step(struct maintenance *maintenance)
{
    int64_t keep_ns = maintenance->keep_ns, now_ns = maintenance->now_ns;
    if (maintenance->is_halted || maintenance->is_busy)
        return;
    // Only between steps, since one may be summing the windows that would go.
    maintenance->retention.keep_ns = keep_ns;
    if (maintenance->retention.bytes && now_ns >= maintenance->next_drop_ns) {
        bool has_more = recording_thin(maintenance->recording, maintenance->retention, now_ns);
        maintenance->next_drop_ns = now_ns + (has_more ? 1 : THINNING_INTERVAL_NS);
    } else if (keep_ns && now_ns >= maintenance->next_drop_ns) {
        recording_drop_expired(maintenance->recording, keep_ns, now_ns);
        maintenance->next_drop_ns = now_ns + MIN(keep_ns / 8, MAX_DROP_INTERVAL_NS);
    }
    maintenance->work.data = maintenance;
    maintenance->is_busy = compactor_begin_step(maintenance->compactor, keep_ns, now_ns);
    if (maintenance->is_busy)
        uv_queue_work(maintenance->loop, &maintenance->work, compute, finish_step);
}

void maintenance_run(struct maintenance *maintenance, int64_t keep_ns, int64_t now_ns)
{
    maintenance->keep_ns = keep_ns;
    maintenance->now_ns = now_ns;
    begin_step(maintenance);
}

bool maintenance_halt(struct maintenance *maintenance)
{
    maintenance->is_halted = true;
    return !maintenance->is_busy;
}
