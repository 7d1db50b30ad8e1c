#include "service/upkeep.h"

#define MAX_FORGETTING_INTERVAL_NS (10 * SECOND)

static void seal_next(struct upkeep *upkeep);

static void compute(uv_work_t *work)
{
    seal_compute(((struct upkeep *)work->data)->seal);
}

static void store(uv_work_t *work, int status)
{
    (void)status;
    struct upkeep *upkeep = work->data;
    seal_finish(upkeep->seal, upkeep->recording);
    upkeep->seal = NULL;
    seal_next(upkeep);
}

static void seal_next(struct upkeep *upkeep)
{
    upkeep->work.data = upkeep;
    if (!upkeep->is_halted && !upkeep->seal && (upkeep->seal = seal_begin(upkeep->recording)))
        uv_queue_work(upkeep->loop, &upkeep->work, compute, store);
}

void upkeep_run(struct upkeep *upkeep, int64_t keep_ns, int64_t now_ns)
{
    upkeep->is_halted = keep_ns;
    seal_next(upkeep);
    if (keep_ns && now_ns >= upkeep->next_forgetting_ns) {
        recording_forget(upkeep->recording, keep_ns, now_ns);
        upkeep->next_forgetting_ns = now_ns + MIN(keep_ns / 8, MAX_FORGETTING_INTERVAL_NS);
    }
}

bool upkeep_halt(struct upkeep *upkeep)
{
    upkeep->is_halted = true;
    return !upkeep->seal;
}
