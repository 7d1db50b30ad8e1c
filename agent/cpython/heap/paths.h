// Names a block by the way to it from its root, such as `shop.CACHE.rows`.
//
// Only the names of modules, functions, variables and attributes are read. Any other step, such as
// to a list's item or a dictionary's value, is written `[*]`.
#pragma once

#include "heap/roots.h"

struct place {
    uint32_t id;
    const char *path;
    enum step {
        STEP_THROUGH, // which a user does not see, as into an instance's dict or a cell
        STEP_PUBLIC,
        STEP_PRIVATE, // to an attribute that starts with an underscore
        STEP_ITEM,
    } step;

    const struct root *root; // if it is one
    bool is_namespace;       // a dict whose keys are names
    remote_address closure_code;
};

// The paths live in `arena`.
struct place place_of_root(struct owners *owners, const struct root *root, struct arena *arena);
struct place place_of_child(struct owners *owners, const struct place *parent, uint32_t id,
                            struct arena *arena);
