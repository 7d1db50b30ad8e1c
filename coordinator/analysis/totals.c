#include "analysis/totals.h"

const char *const metric_names[] = {"time", "memory", "gpu", NULL};

struct collector {
    unsigned dimensions;
    struct intern keys;
    total_list *totals;
};

static void collect(void *context, const struct observation *seen)
{
    struct collector *collector = context;
    struct total key = {
        .thread = collector->dimensions & BY_THREAD ? seen->thread : 0,
        .stack = collector->dimensions & BY_STACK ? seen->sample.stack : 0,
        .task = collector->dimensions & BY_TASK ? seen->sample.task : 0,
        .bond = collector->dimensions & BY_TASK ? seen->sample.bond & ~BOND_HELPER : 0,
        .state = collector->dimensions & BY_STATE ? seen->sample.state : 0,
    };
    uint32_t index =
        intern_add(&collector->keys, &key, offsetof(struct total, state) + sizeof key.state);
    if (index == collector->totals->count)
        array_push(collector->totals, key);
    struct total *total = &collector->totals->items[index];
    total->weight_ns += seen->weight_ns;
    total->cpu_ns += seen->sample.task == EMPTY_STRING ? 0 : seen->cpu_ns;
    total->growth_kib += MAX(seen->growth_kib, 0);
    total->gpu_ns += seen->gpu_ns;
    total->gpu_kib = MAX(total->gpu_kib, seen->gpu_kib);
}

int64_t total_amount(const struct total *total, enum metric metric)
{
    return metric == METRIC_TIME     ? total->weight_ns
           : metric == METRIC_MEMORY ? total->growth_kib * (int64_t)KIB
                                     : total->gpu_ns;
}

bool totals_collect(struct profile *profile, unsigned dimensions, total_list *totals,
                    struct error *error)
{
    struct collector collector = {.dimensions = dimensions, .totals = totals};
    bool scanned = profile_scan(
        profile, &(struct observers){&collector, .sample = collect, .charge = collect}, error);
    intern_fini(&collector.keys);
    return scanned;
}
