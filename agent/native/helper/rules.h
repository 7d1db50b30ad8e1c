// Has libunwind find the rule for an address, and keeps it.
#pragma once

#include "common/arena.h"
#include "native/helper/step.h"

// It lasts as long as the process. Zeroed, with its accessors initialised, it knows none.
struct rules {
    struct accessors accessors;
    struct map by_address;
    struct arena arena;
};

// For each stack. Rules last until the next.
void rules_begin(struct rules *rules, uint64_t space, const struct capture *capture);
// Null if the address is in no library.
const struct rule *rules_find(struct rules *rules, remote_address address);
