#include "facts/event_kinds.h"

const struct event_kind *event_kind(uint32_t kind)
{
    static const struct event_kind unknown,
        kinds[] = {
            [WIRE__EVENT_KIND__SPAN] = {"span", .track = "spans"},
            [WIRE__EVENT_KIND__DASK_TASK] = {"dask.task", "Dask tasks", true, true,
                                             .task_source = TASK_SOURCE_DASK},
            [WIRE__EVENT_KIND__DASK_TRANSFER] = {"dask.transfer", .track = "Dask transfers"},
            [WIRE__EVENT_KIND__RAY_TASK] = {"ray.task", "Ray tasks", true, true, TASK_SOURCE_RAY,
                                            true},
            [WIRE__EVENT_KIND__RAY_PHASE] = {"ray.phase", .is_from_a_dashboard = true},
            [WIRE__EVENT_KIND__RAY_SUBMISSION] = {"ray.submission", "Ray submissions",
                                                  .is_from_a_dashboard = true},
            [WIRE__EVENT_KIND__ASYNCIO_TASK] = {.is_task = true,
                                                .task_source = TASK_SOURCE_ASYNCIO},
            [WIRE__EVENT_KIND__STEP] = {"step", .track = "steps"},
            [WIRE__EVENT_KIND__COMPILATION] = {"compilation", .track = "compilations"},
        };
    return kind < COUNT_OF(kinds) ? &kinds[kind] : &unknown;
}
