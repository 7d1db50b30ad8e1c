// What the rules about memory share: a process's limit, and the words for what holds its memory.
#pragma once

#include "findings/rules.h"
#include "query/censuses.h"

struct limit {
    double kib, used_kib; // the first is 0 if unknown, and the second at most
    const char *name;     // goes before the size: "the node's"
    bool is_of_the_node;
    bool is_near;
};

struct limit limit_of(struct analysis *analysis, uint32_t index); // of a process
// Null if it has no census.
const struct census_series *series_of(const struct analysis *analysis,
                                      const struct census_list *list, uint32_t process);

// "120 Row and 120 str, held by shop.CACHE.rows"
const char *say_holder(struct analysis *analysis, const Wire__Census__Holder *holder);
void finding_set_holder(struct finding *finding, const Wire__Census__Holder *holder);
// The largest, if it has a good part of the process's private memory; or null.
const Wire__Census__Holder *find_main_holder(const Wire__Census *census);
