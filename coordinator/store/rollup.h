// A rollup is one kind of facts, summed by some of their labels: over a whole window, and in slices
// of it where that saves enough. rollup.c has the table of those that are made.
#pragma once

#include "facts/aggregate.h"
#include "store/block.h"

struct rollup_spec {
    enum fact_kind kind;
    field_set labels, metrics;
    enum {
        SLICES_NONE,
        SLICES_IN_LEAVES, // enough for the ends of a range
        SLICES_ALWAYS,    // it is also drawn over time
    } slices;
};

extern const struct rollup_spec rollup_specs[];
extern const size_t rollup_spec_count;
// Samples by every label but the task's name. It is of one agent, and only in coarser windows.
extern const struct rollup_spec rollup_in_detail;

struct rollup {
    const struct rollup_spec *spec;
    field_set labels; // those of its spec that it has
    struct aggregate sums;
    bool is_of_a_leaf;
    size_t rows_added;
};

// Slices start out as short as the step, and grow as they must.
void rollup_init(struct rollup *rollup, const struct rollup_spec *spec, field_set left_out,
                 bool is_of_a_leaf, int64_t step_ns);
void rollup_fini(struct rollup *rollup);
void rollup_add(struct rollup *rollup, const struct facts *facts, struct time_range range);
// Ends its use. `time` is its window's.
void rollup_write(struct rollup *rollup, struct time_range time, int64_t agent, block_list *blocks);
