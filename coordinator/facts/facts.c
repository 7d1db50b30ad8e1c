#include "facts/facts.h"

#include "model/gauge.h"
#include "model/sample.h"

_Static_assert(FIELD_COUNT <= 64, "a field_set has a bit for each field");

// Defines a function that fills a column with an expression of `row`.
#define COMPUTED(name, expression)                                     \
    static void name(const struct facts *facts, int64_t *column)       \
    {                                                                  \
        for (size_t row = 0, count = facts->count; row < count; row++) \
            column[row] = (expression);                                \
    }

#define LENGTH_NS (FACT(facts, END, row) - FACT(facts, START, row))

COMPUTED(one, 1)
COMPUTED(length, LENGTH_NS)
COMPUTED(rise, MAX(FACT(facts, CHANGE_KIB, row), 0))
COMPUTED(private_memory, FACT(facts, PRIVATE_KIB, row))
COMPUTED(resident_memory, FACT(facts, PRIVATE_KIB, row) + FACT(facts, SHARED_KIB, row))
COMPUTED(integral, (int64_t)CLAMP((double)FACT(facts, VALUE, row) * (double)LENGTH_NS / MILLISECOND,
                                  0, (double)MAX_AMOUNT))

#define ANY_NUMBER (INT64_C(1) << 32)

const struct field_spec field_specs[FIELD_COUNT] = {
    [FIELD_START] = {.type = TYPE_LEAST},
    [FIELD_END] = {.type = TYPE_MOST},

    [FIELD_PROCESS_ROW] = {.type = TYPE_PROCESS_ROW, .is_smooth = true},
    [FIELD_THREAD_ROW] = {.type = TYPE_THREAD_ROW, .is_smooth = true},
    [FIELD_STACK] = {.type = TYPE_STACK},
    [FIELD_STATE] = {.type = TYPE_NUMBER, STATE_COUNT},
    [FIELD_NAME] = {.type = TYPE_TEXT, .is_smooth = true},
    [FIELD_TASK_GROUP] = {.type = TYPE_STRING},
    [FIELD_TASK_SOURCE] = {.type = TYPE_NUMBER, ANY_NUMBER},
    [FIELD_THREAD_ROLE] = {.type = TYPE_NUMBER, ANY_NUMBER},
    [FIELD_BEGINS_TASK] = {.type = TYPE_NUMBER, 2},
    [FIELD_GAUGE] = {.type = TYPE_NUMBER, GAUGE_COUNT},
    [FIELD_DEVICE] = {.type = TYPE_STRING},
    [FIELD_EVENT_KIND] = {.type = TYPE_NUMBER, ANY_NUMBER},
    [FIELD_TID] = {.type = TYPE_NUMBER, ANY_NUMBER},
    [FIELD_DETAILS] = {.type = TYPE_TEXT},
    [FIELD_DURATION_BIN] = {.type = TYPE_NUMBER, ANY_NUMBER},

    [FIELD_FACTS] = {.type = TYPE_SUM, .compute = one},
    [FIELD_WALL_NS] = {.type = TYPE_SUM, .inputs = TIME_FIELDS, length},
    [FIELD_CPU_NS] = {.type = TYPE_SUM},
    [FIELD_STARVED_NS] = {.type = TYPE_SUM},
    [FIELD_CHANGE_KIB] = {.type = TYPE_SUM},
    [FIELD_GROWTH_KIB] = {.type = TYPE_SUM, .inputs = FIELD(CHANGE_KIB), rise},
    [FIELD_GPU_NS] = {.type = TYPE_SUM},
    [FIELD_GPU_KIB] = {.type = TYPE_MOST},
    [FIELD_TASK_ENTRIES] = {.type = TYPE_SUM},
    [FIELD_FUNCTION_ENTRIES] = {.type = TYPE_SUM},

    [FIELD_PRIVATE_KIB] = {.type = TYPE_MOST, .is_smooth = true},
    [FIELD_LEAST_PRIVATE_KIB] = {.type = TYPE_LEAST, .inputs = FIELD(PRIVATE_KIB), private_memory},
    [FIELD_SHARED_KIB] = {.type = TYPE_MOST, .is_smooth = true},
    [FIELD_RESIDENT_KIB] = {.type = TYPE_MOST,
                            .inputs = FIELD(PRIVATE_KIB) | FIELD(SHARED_KIB),
                            resident_memory},
    [FIELD_LIMIT] = {.type = TYPE_MOST},
    [FIELD_VALUE] = {.type = TYPE_MOST},
    [FIELD_INTEGRAL] = {.type = TYPE_SUM, .inputs = TIME_FIELDS | FIELD(VALUE), integral},

    [FIELD_SQUARES] = {.type = TYPE_SUM},
    [FIELD_LONGEST_NS] = {.type = TYPE_MOST},
    [FIELD_SUSPENDED_NS] = {.type = TYPE_SUM},
    [FIELD_ON_STACK_NS] = {.type = TYPE_SUM},
    [FIELD_ADDED_KIB] = {.type = TYPE_MOST},
    [FIELD_HELD_KIB] = {.type = TYPE_MOST},
    [FIELD_NET_PEAK_KIB] = {.type = TYPE_MOST},

    [FIELD_CLOCK_ERROR_NS] = {.type = TYPE_MOST},
    [FIELD_PERIOD_NS] = {.type = TYPE_MOST},

    [FIELD_WAIT] = {.type = TYPE_STRING},
    [FIELD_SPAN] = {.type = TYPE_STRING},
    [FIELD_GC_NS] = {.type = TYPE_SUM},
    [FIELD_FAMILY_ROW] = {.type = TYPE_PROCESS_ROW},
};

#define TASK_LABELS \
    (FIELD(THREAD_ROW) | FIELD(NAME) | FIELD(TASK_GROUP) | FIELD(TASK_SOURCE) | FIELD(BEGINS_TASK))
#define PIECE_FIELDS                                                                           \
    (TASK_LABELS | FIELD(CPU_NS) | FIELD(ON_STACK_NS) | FIELD(CHANGE_KIB) | FIELD(ADDED_KIB) | \
     FIELD(HELD_KIB) | FIELD(NET_PEAK_KIB) | FIELD(RESIDENT_KIB))

field_set fields_recorded(enum fact_kind kind)
{
    static const field_set by_kind[FACT_KIND_COUNT] = {
        [FACTS_SAMPLES] = TASK_LABELS | FIELD(STACK) | FIELD(STATE) | FIELD(THREAD_ROLE) |
                          FIELD(CPU_NS) | FIELD(CHANGE_KIB) | FIELD(GPU_NS) | FIELD(GPU_KIB) |
                          FIELD(TASK_ENTRIES) | FIELD(FUNCTION_ENTRIES) | FIELD(WAIT) |
                          FIELD(SPAN) | FIELD(GC_NS),
        [FACTS_USAGE] = FIELD(THREAD_ROW) | FIELD(CPU_NS) | FIELD(STARVED_NS),
        [FACTS_MEMORY] = FIELD(PRIVATE_KIB) | FIELD(SHARED_KIB) | FIELD(LIMIT),
        [FACTS_GAUGES] = FIELD(GAUGE) | FIELD(DEVICE) | FIELD(VALUE) | FIELD(LIMIT),
        [FACTS_EVENTS] = FIELD(EVENT_KIND) | FIELD(TID) | FIELD(NAME) | FIELD(DETAILS),
        [FACTS_TASKS] = PIECE_FIELDS,
        [FACTS_OPEN_TASKS] = PIECE_FIELDS,
        [FACTS_COVERAGE] = FIELD(CLOCK_ERROR_NS) | FIELD(PERIOD_NS),
    };
    return TIME_FIELDS | FIELD(PROCESS_ROW) | by_kind[kind];
}

static field_set computable_from(field_set fields)
{
    field_set computable = 0;
    for (int field = 0; field < FIELD_COUNT; field++)
        if (field_specs[field].compute && !(field_specs[field].inputs & ~fields))
            computable |= FIELD_BIT(field);
    return computable;
}

field_set fields_known(enum fact_kind kind)
{
    return fields_recorded(kind) | computable_from(fields_recorded(kind));
}

field_set fields_with_inputs(field_set fields)
{
    each_field(field, fields)
        fields |= field_specs[field].inputs;
    return fields;
}

field_set fields_that_are_metrics(field_set fields)
{
    each_field(field, fields)
        if (field_specs[field].type < TYPE_SUM)
            fields &= ~FIELD_BIT(field);
    return fields;
}

void facts_add_columns(struct facts *facts, field_set fields)
{
    facts->fields |= fields;
    each_field(field, fields)
        if (!facts->columns[field])
            facts->columns[field] = allocate(MAX(facts->capacity, 1), sizeof(int64_t));
}

void facts_reset(struct facts *facts, enum fact_kind kind, field_set fields)
{
    facts->kind = kind;
    facts->fields = facts->count = facts->texts.count = 0;
    facts->is_rollup = false;
    facts_add_columns(facts, fields);
    array_push(&facts->texts, "");
}

void facts_fini(struct facts *facts)
{
    for (int field = 0; field < FIELD_COUNT; field++)
        free(facts->columns[field]);
    array_fini(&facts->texts);
    *facts = (struct facts){0};
}

void facts_resize(struct facts *facts, size_t count)
{
    facts->count = count;
    if (count <= facts->capacity)
        return;
    facts->capacity = MAX(count, 2 * facts->capacity);
    for (int field = 0; field < FIELD_COUNT; field++)
        if (facts->columns[field])
            facts->columns[field] =
                reallocate(facts->columns[field], facts->capacity, sizeof(int64_t));
}

void facts_push(struct facts *facts, const struct fact *fact)
{
    size_t row = facts->count;
    facts_resize(facts, row + 1);
    each_field(field, facts->fields)
        facts->columns[field][row] = fact->at[field];
}

void facts_compute(struct facts *facts, field_set wanted)
{
    field_set missing = wanted & ~facts->fields & computable_from(facts->fields);
    facts_add_columns(facts, missing);
    each_field(field, missing)
        field_specs[field].compute(facts, facts->columns[field]);
}

static int64_t share_before(int64_t amount, struct time_range whole, int64_t time_ns)
{
    if (time_ns <= whole.start_ns)
        return 0;
    int64_t length_ns = whole.end_ns - whole.start_ns, past_ns = time_ns - whole.start_ns;
    return past_ns >= length_ns  ? amount
           : amount == length_ns ? past_ns
                                 : (int64_t)((double)amount * (double)past_ns / (double)length_ns);
}

int64_t fact_share(int64_t amount, struct time_range whole, struct time_range range)
{
    return share_before(amount, whole, range.end_ns) - share_before(amount, whole, range.start_ns);
}
