#include "store/rollup.h"

#include "facts/task_runs.h"

#define MAX_SLICES 128
// Slices are kept only with this many times fewer rows than the facts that they stand for.
#define SAVING_IN_LEAVES 8
#define SAVING_ABOVE 32
#define ROWS_OF_OVERHEAD 32 // that a block costs

#define THREAD (FIELD(PROCESS_ROW) | FIELD(THREAD_ROW))
#define DOING                                                                                   \
    (FIELD(STATE) | FIELD(TASK_GROUP) | FIELD(TASK_SOURCE) | FIELD(THREAD_ROLE) | FIELD(WAIT) | \
     FIELD(SPAN))
#define BEYOND_TIME (FIELD(GROWTH_KIB) | FIELD(GPU_NS) | FIELD(GPU_KIB))
#define AMOUNTS (FIELD(WALL_NS) | FIELD(GC_NS) | BEYOND_TIME)

// One that always has slices must count FACTS.
// A reader learns from the blocks what a window has, so this table can change in any release.
const struct rollup_spec rollup_specs[] = {
    {FACTS_SAMPLES, FIELD(FAMILY_ROW) | FIELD(STACK) | DOING, AMOUNTS, SLICES_IN_LEAVES},
    {FACTS_SAMPLES, THREAD | DOING, TIME_FIELDS | FIELD(FACTS) | AMOUNTS | FIELD(CPU_NS),
     SLICES_ALWAYS},
    {FACTS_SAMPLES, THREAD | FIELD(STACK) | DOING, BEYOND_TIME, SLICES_NONE},
    {FACTS_USAGE, THREAD, FIELD(FACTS) | FIELD(CPU_NS) | FIELD(STARVED_NS), SLICES_IN_LEAVES},
    {FACTS_MEMORY, FIELD(PROCESS_ROW),
     FIELD(FACTS) | FIELD(PRIVATE_KIB) | FIELD(LEAST_PRIVATE_KIB) | FIELD(SHARED_KIB) |
         FIELD(RESIDENT_KIB) | FIELD(LIMIT),
     SLICES_ALWAYS},
    {FACTS_GAUGES, FIELD(PROCESS_ROW) | FIELD(GAUGE) | FIELD(DEVICE),
     FIELD(FACTS) | FIELD(WALL_NS) | FIELD(INTEGRAL) | FIELD(VALUE) | FIELD(LIMIT), SLICES_ALWAYS},
    {FACTS_TASKS, FIELD(PROCESS_ROW) | FIELD(TASK_GROUP), TASK_RUN_METRICS, SLICES_NONE},
    {FACTS_TASKS, FIELD(FAMILY_ROW) | FIELD(TASK_GROUP) | FIELD(DURATION_BIN), TASK_RUN_METRICS,
     SLICES_NONE},
};

const size_t rollup_spec_count = COUNT_OF(rollup_specs);

const struct rollup_spec rollup_in_detail = {FACTS_SAMPLES, THREAD | FIELD(STACK) | DOING,
                                             TIME_FIELDS | FIELD(FACTS) | AMOUNTS | FIELD(CPU_NS) |
                                                 FIELD(TASK_ENTRIES) | FIELD(FUNCTION_ENTRIES),
                                             SLICES_NONE};

void rollup_init(struct rollup *rollup, const struct rollup_spec *spec, field_set left_out,
                 bool is_of_a_leaf, int64_t step_ns)
{
    field_set labels = spec->labels & ~left_out;
    bool has_slices = spec->slices >= (is_of_a_leaf ? SLICES_IN_LEAVES : SLICES_ALWAYS);
    *rollup = (struct rollup){spec,
                              labels,
                              {__builtin_popcountll(labels),
                               spec->metrics,
                               {0, has_slices ? step_ns : 0},
                               .max_slices = MAX_SLICES},
                              .is_of_a_leaf = is_of_a_leaf};
}

void rollup_fini(struct rollup *rollup)
{
    aggregate_fini(&rollup->sums);
}

void rollup_add(struct rollup *rollup, const struct facts *facts, struct time_range range)
{
    rollup->rows_added += facts->count;
    aggregate_add_by(&rollup->sums, rollup->labels, facts, range);
}

// A sum that is too large for a fact is shared among several.
static void push_row(const struct rollup *rollup, size_t row, int64_t slice, struct facts *facts)
{
    const struct aggregate *sums = &rollup->sums;
    const uint32_t *key = aggregate_key(sums, row);
    struct fact fact = {0};
    each_field(label, rollup->labels)
        fact.at[label] = *key++;
    bool has_more = true;
    for (int pushed = 0; has_more; pushed++) {
        has_more = false;
        each_field(metric, sums->metrics) {
            double amount = aggregate_get_at(sums, row, slice, metric);
            bool is_sum = field_specs[metric].type == TYPE_SUM;
            amount -= is_sum ? pushed * (double)MAX_AMOUNT : 0;
            has_more |= is_sum && amount > (double)MAX_AMOUNT;
            fact.at[metric] =
                (int64_t)CLAMP(amount, 0, (double)(is_sum ? MAX_AMOUNT : MAX_TIME_NS));
        }
        facts_push(facts, &fact);
    }
}

static void write_slice(const struct rollup *rollup, int64_t slice, struct block model,
                        block_list *blocks)
{
    struct facts facts = {0};
    facts_reset(&facts, model.kind, model.fields | TIME_FIELDS);
    for (size_t row = 0; row < rollup->sums.count; row++)
        if (!aggregate_is_empty_at(&rollup->sums, row, slice))
            push_row(rollup, row, slice, &facts);
    if (facts.count || model.step_ns == STEP_WHOLE)
        block_list_add(blocks, model, &facts, NULL);
    facts_fini(&facts);
}

static bool slices_save_enough(const struct rollup *rollup)
{
    const struct aggregate *sums = &rollup->sums;
    double budget = rollup->is_of_a_leaf ? (double)rollup->rows_added / SAVING_IN_LEAVES
                                         : aggregate_sum(sums, FIELD_FACTS) / SAVING_ABOVE;
    for (size_t i = 0; i < sums->slices.count && budget >= 0; i++) {
        budget -= ROWS_OF_OVERHEAD;
        for (size_t row = 0; row < sums->count; row++)
            budget -= !aggregate_is_empty_at(sums, row, sums->first_slice + (int64_t)i);
    }
    return budget >= 0;
}

void rollup_write(struct rollup *rollup, struct time_range time, int64_t agent, block_list *blocks)
{
    struct aggregate *sums = &rollup->sums;
    struct block model = {
        .kind = rollup->spec->kind, rollup->labels | sums->metrics, STEP_WHOLE, agent, time};
    while (sums->slices.count > 2 && !slices_save_enough(rollup))
        aggregate_double_step(sums);
    for (size_t i = 0; sums->slices.count > 2 && i < sums->slices.count; i++) {
        int64_t slice = sums->first_slice + (int64_t)i;
        struct block part = model;
        part.step_ns = sums->grid.step_ns;
        part.time = time_range_intersect(time, time_grid_slice(sums->grid, slice));
        write_slice(rollup, slice, part, blocks);
    }
    aggregate_join_slices(sums);
    write_slice(rollup, 0, model, blocks);
}
