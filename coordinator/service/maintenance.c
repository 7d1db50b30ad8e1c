#include "service/maintenance.h"

#define MAX_FORGETTING_INTERVAL_NS (10 * SECOND)

static void seal_next(struct maintenance *maintenance);

static void compute(uv_work_t *work)
{
    seal_compute(((struct maintenance *)work->data)->seal);
}

static void store(uv_work_t *work, int status)
{
    (void)status;
    struct maintenance *maintenance = work->data;
    seal_finish(maintenance->seal, maintenance->recording);
    maintenance->seal = NULL;
    seal_next(maintenance);
}

static void seal_next(struct maintenance *maintenance)
{
    maintenance->work.data = maintenance;
    if (!maintenance->is_halted && !maintenance->seal &&
        (maintenance->seal = seal_begin(maintenance->recording)))
        uv_queue_work(maintenance->loop, &maintenance->work, compute, store);
}

void maintenance_run(struct maintenance *maintenance, int64_t keep_ns, int64_t now_ns)
{
    maintenance->is_halted = keep_ns;
    seal_next(maintenance);
    if (keep_ns && now_ns >= maintenance->next_forgetting_ns) {
        recording_forget(maintenance->recording, keep_ns, now_ns);
        maintenance->next_forgetting_ns = now_ns + MIN(keep_ns / 8, MAX_FORGETTING_INTERVAL_NS);
    }
}

bool maintenance_halt(struct maintenance *maintenance)
{
    maintenance->is_halted = true;
    return !maintenance->seal;
}
