#include "query/selector.h"

#include "common/text.h"
#include "facts/task_runs.h"

struct condition {
    enum query_label label;
    struct label wanted;
    ARRAY(uint8_t) verdicts; // by value, plus 1
};

static bool picks_within_jobs(const struct selection *selection)
{
    return selection->pids.count || selection->labels.count || selection->unless ||
           selection->only_process || selection->ranks.count;
}

void selector_init(struct selector *selector, struct profile *profile, struct filter filter)
{
    const struct selection *selection = &profile->selection;
    const struct profile_process *only =
        filter.process ? &profile->processes.items[filter.process - 1] : NULL;
    filter.range =
        time_range_intersect(profile_range(profile), filter.range.end_ns ? filter.range : ALL_TIME);
    filter.states = (filter.states ? filter.states : ALL_STATES) & selection->states;
    *selector = (struct selector){profile, filter, only ? only->identity : 0,
                                  .nodes = allocate(2 * profile->nodes.count + 1, sizeof(bool))};

    // The second half is the selection's own, which the store needs before its first read.
    bool *scope = selector->nodes + profile->nodes.count;
    for (size_t i = 0; i < profile->nodes.count; i++) {
        scope[i] = profile_selects_node(profile, &profile->nodes.items[i]);
        selector->nodes[i] = scope[i] && (!only || only->node == i);
        selector->fields |= selector->nodes[i] ? 0 : FIELD(PROCESS_ROW);
    }
    if (filter.is_by_node)
        return;
    bool picks_jobs = selection->jobs.count || selection->only_jobs;
    selector->fields |= only || picks_within_jobs(selection) ? FIELD(PROCESS_ROW) : 0;
    selector->is_by_family =
        picks_jobs && profile->run.is_continuous && !(selector->fields & FIELD(PROCESS_ROW));
    selector->fields |= picks_jobs ? FIELD(PROCESS_ROW) : 0;
    selector->fields |= filter.states != ALL_STATES ? FIELD(STATE) : 0;
    if (selection->task)
        selector->fields |= FIELD(TASK_GROUP) | (selection->is_task_a_group ? 0 : FIELD(NAME));
    array_each(text, &selection->conditions) {
        struct condition condition = {0};
        if (label_parse_condition(*text, &condition.label, &condition.wanted, &(struct error){0})) {
            selector->fields |= label_fields(condition.label);
            array_push(&selector->conditions, condition);
        }
    }
}

void selector_fini(struct selector *selector)
{
    array_each(condition, &selector->conditions)
        array_fini(&condition->verdicts);
    array_fini(&selector->conditions);
    array_fini(&selector->rows);
    array_fini(&selector->values);
    free(selector->nodes);
}

enum read_result selector_read(struct selector *selector, struct fact_request request)
{
    struct profile *profile = selector->profile;
    profile->was_asked = true;
    profile->reader->scope = profile_range(profile);
    profile->reader->scope_nodes = selector->nodes + profile->nodes.count;
    bool takes_families = selector->is_by_family && request.wants != WANTS_EACH_FACT &&
                          !(request.fields & FIELD(PROCESS_ROW));
    for (int kind = 0; kind < FACT_KIND_COUNT; kind++)
        request.fields |=
            request.kinds & KIND_BIT(kind) ? selector->fields & fields_recorded(kind) : 0;
    request.fields ^= takes_families ? FIELD(PROCESS_ROW) | FIELD(FAMILY_ROW) : 0;
    request.range = selector->filter.range;
    request.nodes = selector->nodes;
    return store_reader_read(profile->reader, &request);
}

static bool selects_row(struct profile *profile, uint32_t id)
{
    array_extend_to(&profile->selected_rows, id);
    uint8_t *verdict = &profile->selected_rows.items[id];
    if (!*verdict) {
        struct process_row row = dictionary_process(&profile->dictionary, id);
        uint64_t only = profile->selection.only_process;
        *verdict = 1 + (profile_selects_process(
                            profile, &profile->nodes.items[row.node], row.pid, row.start_ticks,
                            dictionary_string(&profile->dictionary, row.labels)) &&
                        (!only || only == process_identity(&profile->dictionary, id)));
    }
    return *verdict - 1;
}

// A node's own counters go with any of its processes.
static bool passes_process(struct selector *selector, const struct facts *facts, uint32_t id)
{
    struct profile *profile = selector->profile;
    struct process_row row = dictionary_process(&profile->dictionary, id);
    if (row.node >= profile->nodes.count || !selector->nodes[row.node] || !row.pid)
        return row.node < profile->nodes.count && selector->nodes[row.node] &&
               facts->kind == FACTS_GAUGES;
    return selector->filter.is_by_node ||
           (selects_row(profile, id) &&
            (!selector->process ||
             selector->process == process_identity(&profile->dictionary, id)));
}

// Of a row, by one field. Neighbours are mostly alike, so it is asked once for each run of them.
static bool passes(struct selector *selector, const struct facts *facts, enum field field,
                   uint32_t row)
{
    const struct profile *profile = selector->profile;
    if (field == FIELD_PROCESS_ROW || field == FIELD_FAMILY_ROW)
        return passes_process(selector, facts, facts->columns[field][row]);
    if (field == FIELD_STATE)
        return selector->filter.states & STATE_BIT(FACT(facts, STATE, row));
    return profile_selects_task(
        profile, field == FIELD_NAME ? facts->texts.items[FACT(facts, NAME, row)] : "",
        dictionary_string(&profile->dictionary, FACT(facts, TASK_GROUP, row)));
}

static void prune_by(struct selector *selector, const struct facts *facts, enum field field)
{
    size_t kept = 0;
    int64_t last = -1;
    bool does_pass = false;
    array_each(row, &selector->rows) {
        if (facts->columns[field][*row] != last)
            does_pass = passes(selector, facts, field, *row);
        last = facts->columns[field][*row];
        selector->rows.items[kept] = *row;
        kept += does_pass;
    }
    selector->rows.count = kept;
}

static void prune_by_condition(struct selector *selector, const struct facts *facts,
                               struct condition *condition)
{
    number_list *rows = &selector->rows;
    array_reserve(&selector->values, rows->count + 1);
    label_read(selector->profile, condition->label, facts, rows, selector->values.items, 1);
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        uint32_t value = selector->values.items[i];
        array_extend_to(&condition->verdicts, value);
        uint8_t *verdict = &condition->verdicts.items[value];
        if (!*verdict)
            *verdict = 1 + text_matches(condition->wanted.value,
                                        dictionary_string(&selector->profile->dictionary, value));
        rows->items[kept] = rows->items[i];
        kept += *verdict - 1;
    }
    rows->count = kept;
}

void selector_prune(struct selector *selector, const struct facts *facts)
{
    field_set tested = selector->fields & facts->fields & fields_recorded(facts->kind);
    // Even with no test, a process of a node that has joined since the profile began has no place.
    if (facts->fields & FIELD(PROCESS_ROW))
        prune_by(selector, facts, FIELD_PROCESS_ROW);
    else if (facts->fields & FIELD(FAMILY_ROW))
        prune_by(selector, facts, FIELD_FAMILY_ROW);
    if (tested & FIELD(STATE))
        prune_by(selector, facts, FIELD_STATE);
    if (tested & FIELD(TASK_GROUP))
        prune_by(selector, facts, tested & FIELD(NAME) ? FIELD_NAME : FIELD_TASK_GROUP);
    array_each(condition, &selector->conditions)
        if (!(label_fields(condition->label) & ~tested) && facts->kind != FACTS_GAUGES)
            prune_by_condition(selector, facts, condition);
}

void selector_choose(struct selector *selector, const struct facts *facts, struct time_range range)
{
    array_reserve(&selector->rows, facts->count + 1);
    selector->rows.count = 0;
    for (size_t row = 0; row < facts->count; row++)
        if (time_range_overlaps(range, facts_time(facts, row)))
            selector->rows.items[selector->rows.count++] = row;
    selector_prune(selector, facts);
}

static size_t count_labels(const struct query *query)
{
    size_t count = 0;
    while (count < MAX_KEY_WIDTH && query->by[count])
        count++;
    return count;
}

field_set query_fields(const struct query *query)
{
    field_set fields = query->metrics;
    for (size_t i = 0; i < count_labels(query); i++)
        fields |= label_fields(query->by[i]);
    return fields;
}

void query_begin_answer(const struct query *query, struct aggregate *answer)
{
    *answer = (struct aggregate){count_labels(query), query->metrics, .grid = query->grid};
}

void query_add_facts(const struct query *query, struct selector *selector,
                     const struct facts *facts, struct time_range range, struct aggregate *answer)
{
    aggregate_choose(answer, facts, range, &selector->rows);
    selector_prune(selector, facts);
    number_list *keys = &selector->values;
    array_reserve(keys, (selector->rows.count + 1) * answer->width + 1);
    for (size_t i = 0; i < answer->width; i++)
        label_read(selector->profile, query->by[i], facts, &selector->rows, keys->items + i,
                   answer->width);
    aggregate_add(answer, facts, range, &selector->rows, keys->items);
}
