#include "findings/killer.h"

#include "common/text.h"

#include <signal.h>

#define LAST_MOMENTS_NS (2 * SECOND)
#define SLACK 0.9 // we look at other moments than the killer

bool killer_is_possible(const struct death *death)
{
    const char *labels = death->process.labels;
    struct memory_limit limit, lowest = memory_limit_find(labels);
    bool is_a_kill = death->cause == WIRE__CAUSE__UNKNOWN_CAUSE ||
                     (death->cause == WIRE__CAUSE__SIGNALLED &&
                      (death->code == SIGKILL || death->code == SIGTERM));
    return is_a_kill && memory_limit_next(&labels, &limit) &&
           (death_is_alarming(death) || (lowest.kib && 4 * death->resident_kib >= lowest.kib));
}

static void measure_node(struct profile *profile, const struct death *death, struct time_range time,
                         struct killing *killing)
{
    struct aggregate sums;
    query_run(profile,
              &(struct query){FACTS_GAUGES,
                              {.range = time},
                              {BY_GAUGE, BY_NODE},
                              .metrics = FIELD(VALUE) | FIELD(LIMIT)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        if (key[0] == WIRE__GAUGE__MEMORY && profile->nodes.items[key[1]].id == death->node) {
            killing->used_kib = aggregate_get(&sums, row, FIELD_VALUE);
            killing->limit.kib = aggregate_integer(&sums, row, FIELD_LIMIT);
        }
    }
    aggregate_fini(&sums);
}

// The process's own peak, or the sum of those on its node that are under the same killer.
static double measure_processes(struct profile *profile, const struct death *death,
                                struct time_range time, const struct memory_limit *limit)
{
    struct aggregate sums;
    double kib = 0;
    query_run(profile,
              &(struct query){FACTS_MEMORY,
                              {.range = time},
                              {BY_PROCESS},
                              .metrics = FIELD(RESIDENT_KIB) | FIELD(PRIVATE_KIB)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        const struct profile_process *process =
            &profile->processes.items[*aggregate_key(&sums, row)];
        const char *labels = dictionary_string(&profile->dictionary, process->row.labels);
        bool is_itself = process->row.pid == death->process.pid, is_fellow = false;
        for (struct memory_limit other;
             limit->scope != LIMIT_OF_A_PROCESS && memory_limit_next(&labels, &other);)
            is_fellow |= text_equal(other.killer, limit->killer);
        if (profile->nodes.items[process->node].id == death->node && (is_itself || is_fellow))
            kib += aggregate_get(&sums, row, is_itself ? FIELD_RESIDENT_KIB : FIELD_PRIVATE_KIB);
    }
    aggregate_fini(&sums);
    return MAX(kib, (double)death->resident_kib);
}

bool killer_find(struct profile *profile, const struct death *death, struct killing *killing)
{
    struct time_range time = {MAX(death->time_ns - LAST_MOMENTS_NS, 0),
                              MAX(death->time_ns, 0) + SECOND / 2};
    const char *labels = death->process.labels;
    while (memory_limit_next(&labels, &killing->limit)) {
        struct memory_limit *limit = &killing->limit;
        killing->used_kib = 0;
        if (limit->scope == LIMIT_OF_A_NODE)
            measure_node(profile, death, time, killing);
        // In a container, the node is its cgroup.
        if (limit->scope == LIMIT_OF_A_NODE && death->limit_kib && death->limit_kib < limit->kib) {
            limit->scope = LIMIT_OF_A_JOB;
            limit->kib = death->limit_kib;
        }
        if (limit->scope != LIMIT_OF_A_NODE)
            killing->used_kib = measure_processes(profile, death, time, limit);
        if (limit->kib && limit->share > 0 &&
            killing->used_kib >= SLACK * limit->share * (double)limit->kib)
            return true;
    }
    return false;
}
