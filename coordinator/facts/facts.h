// All that is measured has one shape. A fact is a range of time, with labels that say whose it is
// and metrics that say how much. Facts travel in columns, a few thousand at a time.
//
// A rollup's rows are facts too: they lack the labels that were summed away.
#pragma once

#include "common/array.h"
#include "facts/time_range.h"

// These numbers are stored.
enum fact_kind {
    FACTS_SAMPLES,    // a thread looked the same; or, with no length, used a GPU
    FACTS_USAGE,      // a thread's CPU time, by the kernel's clocks
    FACTS_MEMORY,     // a process's resident memory stood still
    FACTS_GAUGES,     // a counter's mean
    FACTS_EVENTS,     // something that a process timed itself
    FACTS_TASKS,      // a task's run, or the piece of it that is in one segment
    FACTS_OPEN_TASKS, // those pieces that may go on outside their window
    FACTS_COVERAGE,   // a node was being sampled
    FACT_KIND_COUNT,
};

#define KIND_BIT(kind) (1U << (kind))

// So are these: add only at the end. facts.c has a row for each.
enum field {
    FIELD_START,
    FIELD_END,

    FIELD_PROCESS_ROW, // one with a pid of 0 stands for its node
    FIELD_THREAD_ROW,
    FIELD_STACK,
    FIELD_STATE,
    FIELD_NAME, // of a task or event
    FIELD_TASK_GROUP,
    FIELD_TASK_SOURCE,
    FIELD_THREAD_ROLE,
    FIELD_BEGINS_TASK,
    FIELD_GAUGE,
    FIELD_DEVICE,
    FIELD_EVENT_KIND,
    FIELD_TID,
    FIELD_DETAILS,
    FIELD_DURATION_BIN,

    FIELD_FACTS, // how many were recorded
    FIELD_WALL_NS,
    FIELD_CPU_NS, // of samples, it is true only once summed over a task
    FIELD_STARVED_NS,
    FIELD_CHANGE_KIB, // of private memory
    FIELD_GROWTH_KIB, // the rises alone
    FIELD_GPU_NS,
    FIELD_GPU_KIB,
    FIELD_TASK_ENTRIES, // these two count the moves that blur a sum by a tick each
    FIELD_FUNCTION_ENTRIES,

    FIELD_PRIVATE_KIB,
    FIELD_LEAST_PRIVATE_KIB,
    FIELD_SHARED_KIB,
    FIELD_RESIDENT_KIB,
    FIELD_LIMIT,    // in KiB, or a gauge's unit
    FIELD_VALUE,    // of a gauge
    FIELD_INTEGRAL, // that, times milliseconds

    FIELD_SQUARES, // of durations, in SQUARES_UNIT_NS
    FIELD_LONGEST_NS,
    FIELD_SUSPENDED_NS,
    FIELD_ON_STACK_NS,
    FIELD_ADDED_KIB, // these three are as in struct task_memory
    FIELD_HELD_KIB,
    FIELD_NET_PEAK_KIB,

    FIELD_CLOCK_ERROR_NS,
    FIELD_PERIOD_NS,

    FIELD_WAIT, // these two are labels, as in struct sample
    FIELD_SPAN,
    FIELD_GC_NS,
    // A label of rollups that have no process: one that stands for all whose labels name the same
    // job. Only a continuous store has it.
    FIELD_FAMILY_ROW,
    FIELD_COUNT,
};

typedef uint64_t field_set;
#define FIELD_BIT(field) (UINT64_C(1) << (field))
#define FIELD(name) FIELD_BIT(FIELD_##name)
#define TIME_FIELDS (FIELD(START) | FIELD(END))
#define SQUARES_UNIT_NS (100 * MICROSECOND)
#define MAX_AMOUNT (INT64_C(1) << 61)

// Declares `field`, and makes it each member of the set in turn.
#define each_field(field, set)                                                           \
    for (field_set left_ = (set), field; left_ && ((field) = __builtin_ctzll(left_), 1); \
         left_ &= left_ - 1)

enum field_type {
    // Labels. The first four are ids in a dictionary, and a text is an index into the facts' own.
    TYPE_PROCESS_ROW,
    TYPE_THREAD_ROW,
    TYPE_STACK,
    TYPE_STRING,
    TYPE_TEXT,
    TYPE_NUMBER,
    // Metrics, by how two facts combine. Part of a fact's time has that part of a sum.
    TYPE_SUM,
    TYPE_LEAST,
    TYPE_MOST,
};

struct facts;

struct field_spec {
    enum field_type type;
    int64_t limit;    // a number is below it
    bool is_smooth;   // neighbours are alike, so it is stored as differences
    field_set inputs; // from which it is computed, where it is not recorded
    void (*compute)(const struct facts *facts, int64_t *column);
};

extern const struct field_spec field_specs[FIELD_COUNT];

// Zeroed is empty.
struct facts {
    enum fact_kind kind;
    field_set fields;
    size_t count, capacity;
    int64_t *columns[FIELD_COUNT];
    ARRAY(const char *) texts; // the producer's; the first is empty
    bool is_rollup;
};

// One row, with 0 in the fields that its kind lacks.
struct fact {
    int64_t at[FIELD_COUNT];
};

#define FACT(facts, name, row) ((facts)->columns[FIELD_##name][row])

field_set fields_recorded(enum fact_kind kind);
field_set fields_known(enum fact_kind kind); // those, and the ones computed from them
field_set fields_with_inputs(field_set fields);
field_set fields_that_are_metrics(field_set fields);

// Empties it, and keeps its memory.
void facts_reset(struct facts *facts, enum fact_kind kind, field_set fields);
void facts_fini(struct facts *facts);
void facts_add_columns(struct facts *facts, field_set fields); // the caller fills them
void facts_resize(struct facts *facts, size_t count);          // the caller fills new rows
void facts_push(struct facts *facts, const struct fact *fact);
// Adds columns for those of the wanted fields that can be computed.
void facts_compute(struct facts *facts, field_set wanted);

static inline struct time_range facts_time(const struct facts *facts, size_t row)
{
    return (struct time_range){FACT(facts, START, row), FACT(facts, END, row)};
}

// The share of a sum that falls in the range. The shares of adjacent ranges add up exactly.
int64_t fact_share(int64_t amount, struct time_range whole, struct time_range range);
