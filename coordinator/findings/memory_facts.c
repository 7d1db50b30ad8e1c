#include "findings/memory_facts.h"

#include "common/text.h"
#include "model/census.h"
#include "model/memory_limit.h"

#define DANGEROUS_SHARE 0.8
#define MIN_SHARE_OF_A_TYPE 0.15
#define MIN_SHARE_OF_A_HOLDER 0.25

struct limit limit_of(struct analysis *analysis, uint32_t index)
{
    const struct profile *profile = analysis->profile;
    const struct profile_process *process = &profile->processes.items[index];
    struct limit limit = {.name = "the node's", .is_of_the_node = true};
    array_each(sum, &profile->counters) {
        if (sum->gauge == WIRE__GAUGE__MEMORY && sum->node == process->node) {
            limit.kib = (double)sum->limit;
            limit.used_kib = (double)sum->peak;
            limit.is_near = limit.used_kib > DANGEROUS_SHARE * limit.kib &&
                            (double)process->peak.private_kib > limit.kib / 20;
        }
    }
    double own_kib = (double)process->peak.limit_kib, used_kib = (double)process->peak_resident_kib;
    struct memory_limit stated =
        memory_limit_find(dictionary_string(&profile->dictionary, process->row.labels));
    bool is_stated = stated.kib && (own_kib <= 0 || (double)stated.kib <= own_kib);
    own_kib = is_stated ? (double)stated.kib : own_kib;
    if (own_kib > 0 && (limit.kib <= 0 || own_kib < limit.kib))
        limit = (struct limit){own_kib, used_kib,
                               is_stated ? say(analysis, "%s of", stated.name) : "its limit of",
                               .is_near = used_kib > DANGEROUS_SHARE * own_kib};
    return limit;
}

const struct census_series *series_of(const struct analysis *analysis,
                                      const struct census_list *list, uint32_t process)
{
    const struct profile_process *found = &analysis->profile->processes.items[process];
    return census_list_find(list, analysis->profile->nodes.items[found->node].id, found->row.pid,
                            found->row.start_ticks);
}

static const char *say_amount(struct analysis *analysis, const Wire__Census__Amount *amount)
{
    double count = (double)amount->count;
    return count < 1e6 ? say(analysis, "%.0f %.200s", count, amount->name)
                       : say(analysis, "%.1f million %.200s", count / 1e6, amount->name);
}

static const char *say_contents(struct analysis *analysis, const Wire__Census__Holder *holder)
{
    const char *types = NULL;
    for (size_t i = 0, said = 0; i < holder->n_types && said < 2; i++) {
        const Wire__Census__Amount *type = holder->types[i];
        if ((holder->items && text_equal(type->name, holder->items->name)) ||
            ((i || holder->items) &&
             (double)type->bytes < MIN_SHARE_OF_A_TYPE * (double)holder->bytes))
            continue;
        types = said++ ? say(analysis, "%s and %s", types, say_amount(analysis, type))
                       : say_amount(analysis, type);
    }
    return !holder->items ? (types ? types : "memory that C code allocated")
           : types        ? say(analysis, "%s with %s", say_amount(analysis, holder->items), types)
                          : say_amount(analysis, holder->items);
}

const char *say_holder(struct analysis *analysis, const Wire__Census__Holder *holder)
{
    const char *contents = say(analysis, "%s (%s)", say_contents(analysis, holder),
                               say_memory(analysis, (double)holder->bytes / KIB));
    switch (holder->reach) {
    case WIRE__CENSUS__REACH__LOST:
        return say(analysis, "%s, held by no container: C code has lost its references to them",
                   contents);
    case WIRE__CENSUS__REACH__CYCLES:
        return say(analysis, "%s, held only by reference cycles that have not been collected",
                   contents);
    default:
        return say(analysis, "%s, held by %.400s%s%.400s", contents, holder->path,
                   *holder->also ? " and " : "", holder->also);
    }
}

void finding_set_holder(struct finding *finding, const Wire__Census__Holder *holder)
{
    cJSON_AddStringToObject(finding->evidence, "holder", holder->path);
    finding_add_figure(finding, "holder_bytes", (double)holder->bytes);
    if (holder->items || holder->n_types)
        cJSON_AddStringToObject(finding->evidence, "type",
                                (holder->items ? holder->items : holder->types[0])->name);
}

const Wire__Census__Holder *find_main_holder(const Wire__Census *census)
{
    const Wire__Census__Holder *holder = census && census->n_holders ? census->holders[0] : NULL;
    return holder && holder->reach != WIRE__CENSUS__REACH__CHANGING &&
                   (double)holder->bytes >= MIN_SHARE_OF_A_HOLDER * census_private_bytes(census)
               ? holder
               : NULL;
}
