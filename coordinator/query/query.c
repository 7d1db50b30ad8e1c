#include "query/query.h"

#include "query/sums.h"
#include "query/traces.h"

void query_run(struct profile *profile, const struct query *query, struct aggregate *answer)
{
    bool is_traced =
        profile->has_traces && query->of == FACTS_SAMPLES && query->metrics & FIELD(GPU_NS);
    sums_collect(profile, query, is_traced ? traces_gpu_time(profile) : NULL, answer);
}
