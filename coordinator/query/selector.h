// This module's own: from a filter to a request to the store, and to the rows that pass.
#pragma once

#include "query/query.h"
#include "store/reader.h"

struct selector {
    struct profile *profile;
    struct filter filter; // with the selection's range and states in it
    uint64_t process;     // an identity, or 0
    field_set fields;     // that it tests
    bool is_by_family;    // it picks whole jobs, so a process may stand for its job
    bool *nodes;          // by index
    ARRAY(struct condition) conditions;
    number_list rows, values;
};

void selector_init(struct selector *selector, struct profile *profile, struct filter filter);
void selector_fini(struct selector *selector);

// Completes the request from the selector, and reads. A test of a field that a kind of fact lacks
// does not apply to it.
enum read_result selector_read(struct selector *selector, struct fact_request request);
// Drops from `selector->rows` those that do not pass. Their times are not tested.
void selector_prune(struct selector *selector, const struct facts *facts);
// Makes `selector->rows` those that pass and are in the range.
void selector_choose(struct selector *selector, const struct facts *facts, struct time_range range);

// What the store must give for the query, beside what the selector tests.
field_set query_fields(const struct query *query);
void query_begin_answer(const struct query *query, struct aggregate *answer);
void query_add_facts(const struct query *query, struct selector *selector,
                     const struct facts *facts, struct time_range range, struct aggregate *answer);
