// The censuses of the selected processes.
#pragma once

#include "query/profile.h"
#include "wire/link.pb-c.h"

// One process's, in order of time.
struct census_series {
    const struct census_row *rows;
    size_t count;
    size_t largest; // an index
};

struct census_list {
    ARRAY(struct census_series) series; // the largest first
    census_rows rows;
    struct arena arena;
};

void census_list_init(struct census_list *list, const struct profile *profile);
void census_list_fini(struct census_list *list);

// Null if that process has none.
const struct census_series *census_list_find(const struct census_list *list, int64_t node,
                                             uint32_t pid, uint64_t start_ticks);
// It lasts as long as the list. Null if it is damaged.
const Wire__Census *census_list_read(struct census_list *list, const struct profile *profile,
                                     const struct census_row *row);
