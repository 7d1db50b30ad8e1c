#include "facts/event_kinds.h"

#define KIND(name) [WIRE__EVENT_KIND__##name]

const struct event_kind *event_kind(uint32_t kind)
{
    static const struct event_kind unknown,
        kinds[] = {
            KIND(SPAN) = {"span", "spans", .is_on_the_page = true},
            KIND(DASK_TASK) = {"dask.task", "Dask tasks", true, true, TASK_SOURCE_DASK,
                               .is_on_the_page = true},
            KIND(DASK_TRANSFER) = {"dask.transfer", "Dask transfers", .is_on_the_page = true},
            KIND(RAY_TASK) = {"ray.task", "Ray tasks", true, true, TASK_SOURCE_RAY, true,
                              .is_on_the_page = true},
            KIND(RAY_PHASE) = {"ray.phase", .is_from_a_dashboard = true},
            KIND(RAY_SUBMISSION) = {"ray.submission", "Ray submissions",
                                    .is_from_a_dashboard = true, .needs_no_lanes = true},
            KIND(ASYNCIO_TASK) = {.is_task = true, .task_source = TASK_SOURCE_ASYNCIO},
            KIND(STEP) = {"step", "steps", .is_on_the_page = true, .needs_no_lanes = true},
            KIND(COMPILATION) = {"compilation", "compilations", .needs_no_lanes = true},
            KIND(OPERATOR) = {"operator", "operators", .needs_no_lanes = true},
            KIND(PYTHON_CALL) = {"python.call", "Python calls", .needs_no_lanes = true},
            KIND(GPU_CALL) = {"gpu.call", "calls to the GPU", .needs_no_lanes = true},
            KIND(KERNEL) = {"kernel", "kernels", .is_on_the_page = true, .is_of_a_stream = true},
            KIND(GPU_COPY) = {"gpu.copy", "GPU copies", .is_on_the_page = true,
                              .is_of_a_stream = true},
        };
    return kind < COUNT_OF(kinds) ? &kinds[kind] : &unknown;
}
