#include "findings/cores.h"

struct cores *cores_by_node(const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    size_t count = profile->nodes.count;
    struct cores *nodes = allocate(count + 1, sizeof *nodes);
    uint32_t *machine_of = allocate(count + 1, sizeof *machine_of);
    double *by_machine = allocate(count + 1, sizeof *by_machine);
    struct intern machines = {0};
    for (size_t i = 0; i < count; i++)
        machine_of[i] = intern_add_text(&machines, profile->nodes.items[i].host);
    array_each(sum, &profile->counters) {
        double cores = (double)sum->mean / PER_MILLE,
               covered_ns = (double)analysis->coverage->nodes[sum->node].covered_ns;
        if (sum->gauge == WIRE__GAUGE__CPU && sum->process == WHOLE_NODE)
            nodes[sum->node] = (struct cores){(double)sum->limit / PER_MILLE, .used = cores};
        else if (sum->gauge == WIRE__GAUGE__CPU || sum->gauge == WIRE__GAUGE__MISSED_CPU)
            by_machine[machine_of[sum->node]] +=
                cores * (double)sum->length_ns / MAX(covered_ns, 1);
    }
    for (size_t i = 0; i < count; i++)
        nodes[i].used_by_job = by_machine[machine_of[i]];
    intern_fini(&machines);
    free(by_machine);
    free(machine_of);
    return nodes;
}

struct cores cores_in_all(const struct analysis *analysis)
{
    struct cores *nodes = cores_by_node(analysis), all = {0};
    struct intern machines = {0};
    for (size_t i = 0; i < analysis->profile->nodes.count; i++) {
        size_t known = intern_count(&machines);
        if (nodes[i].used_by_job > 0 &&
            intern_add_text(&machines, analysis->profile->nodes.items[i].host) == known)
            all = (struct cores){all.count + nodes[i].count, all.used + nodes[i].used,
                                 all.used_by_job + nodes[i].used_by_job};
    }
    intern_fini(&machines);
    free(nodes);
    return all;
}
