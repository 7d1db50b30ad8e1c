// Facts, combined by a key and by slices of time. It is the only place where metrics are added up:
// a rollup is one, and so is a query's answer.
//
// Each key has a row. Each slice has a column for each metric, which exists only as far as it is
// not 0. Cells are doubles, since months of a large cluster's nanoseconds overflow an integer.
#pragma once

#include "facts/facts.h"

#define MAX_KEY_WIDTH 16

typedef ARRAY(uint32_t) number_list;

// Set the first four, and zero the rest.
struct aggregate {
    size_t width; // of a key
    field_set metrics;
    struct time_grid grid;
    size_t max_slices; // past this many the step doubles; 0 if the caller bounds them

    size_t count; // of rows
    number_list keys, index;
    int64_t first_slice;
    ARRAY(struct time_slice) slices;
    struct scratch_row *scratch;
    size_t scratch_count;
    number_list chosen, chosen_keys;
};

void aggregate_fini(struct aggregate *aggregate);

// Replaces `rows` with those of the facts that are in the range and have something to add.
void aggregate_choose(const struct aggregate *aggregate, const struct facts *facts,
                      struct time_range range, number_list *rows);
// Adds what those rows have within the range. `keys` has one after another, for each of them.
void aggregate_add(struct aggregate *aggregate, const struct facts *facts, struct time_range range,
                   const number_list *rows, const uint32_t *keys);

// Both steps, with the facts' own labels for a key, in the order of their numbers.
void aggregate_add_by(struct aggregate *aggregate, field_set labels, const struct facts *facts,
                      struct time_range range);

const uint32_t *aggregate_key(const struct aggregate *aggregate, size_t row);
MUST_CHECK bool aggregate_find(const struct aggregate *aggregate, const uint32_t *key, size_t *row);
// A metric that no fact had is 0.
double aggregate_get(const struct aggregate *aggregate, size_t row, enum field metric);
double aggregate_get_at(const struct aggregate *aggregate, size_t row, int64_t slice,
                        enum field metric);
int64_t aggregate_integer(const struct aggregate *aggregate, size_t row, enum field metric);
double aggregate_seconds(const struct aggregate *aggregate, size_t row, enum field metric);
struct time_range aggregate_time(const struct aggregate *aggregate, size_t row);
double aggregate_sum(const struct aggregate *aggregate, enum field metric); // over all rows
bool aggregate_is_empty_at(const struct aggregate *aggregate, size_t row, int64_t slice);

void aggregate_double_step(struct aggregate *aggregate);
void aggregate_join_slices(struct aggregate *aggregate); // into slice 0
