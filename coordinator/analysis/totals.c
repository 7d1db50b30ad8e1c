#include "analysis/totals.h"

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
        .state = collector->dimensions & BY_STATE ? seen->sample.state : 0,
    };
    uint32_t index = intern_add(&collector->keys, &key, offsetof(struct total, weight_ns));
    if (index == collector->totals->count)
        array_push(collector->totals, key);
    collector->totals->items[index].weight_ns += seen->weight_ns;
}

bool totals_collect(struct profile *profile, unsigned dimensions, total_list *totals,
                    struct error *error)
{
    struct collector collector = {.dimensions = dimensions, .totals = totals};
    bool scanned = profile_scan(profile, false, collect, &collector, error);
    intern_fini(&collector.keys);
    return scanned;
}
