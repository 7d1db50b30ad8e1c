#include "query/totals.h"

#include <string.h>

const char *const metric_names[] = {"time", "memory", "gpu", NULL};

#define RECENT 16384
#define KEY_SIZE (offsetof(struct total, state) + sizeof(uint32_t))

struct collector {
    unsigned dimensions;
    struct intern keys;
    uint32_t recent[RECENT]; // indexes, by a cheap hash
    total_list *totals;
};

// This is most of an export's own work for each sample.
static struct total *find_total(struct collector *collector, const struct total *key)
{
    total_list *totals = collector->totals;
    uint32_t *index =
        &collector
             ->recent[(key->stack + 40503 * (key->thread + 31 * key->task + 977 * key->state)) %
                      RECENT];
    if (*index >= totals->count || memcmp(&totals->items[*index], key, KEY_SIZE) != 0)
        *index = intern_add(&collector->keys, key, KEY_SIZE);
    if (*index == totals->count)
        array_push(totals, *key);
    return &totals->items[*index];
}

static void collect(void *context, const struct observation *seen)
{
    struct collector *collector = context;
    struct total key = {
        .thread = collector->dimensions & BY_THREAD ? seen->thread : 0,
        .stack = collector->dimensions & BY_STACK ? seen->sample.stack : 0,
        .task = collector->dimensions & BY_TASK ? seen->sample.task : 0,
        .task_source =
            collector->dimensions & BY_TASK ? seen->sample.task_source & ~TASK_SOURCE_HELPER : 0,
        .state = collector->dimensions & BY_STATE ? seen->sample.state : 0,
    };
    struct total *total = find_total(collector, &key);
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
        profile, &(struct observers){&collector, .sample = collect, .gpu_sample = collect}, error);
    intern_fini(&collector.keys);
    return scanned;
}
