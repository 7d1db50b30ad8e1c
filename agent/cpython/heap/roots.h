// Where the search for owners starts, in order of how well a user would know the name: modules,
// the locals of running functions, and then what only C code has.
#pragma once

#include "heap/owners.h"
#include "wire/link.pb-c.h"

struct root {
    uint32_t id;
    Wire__Census__Reach reach;
    const char *path; // or else it is of a module, or of a frame's slot
    remote_address module_name, code, globals;
    int32_t slot;
    remote_address value;
};

struct roots {
    ARRAY(struct root) list; // by id
};

// Null if there is no room. It lasts until the next.
struct root *roots_add(struct roots *roots, struct owners *owners, struct root root);
const struct root *roots_find(const struct roots *roots, uint32_t id);

// Gives an owner to all that can be reached.
void roots_spread(struct roots *roots, struct owners *owners, pid_t pid);
// How many modules it has now. They go as an interpreter ends.
uint64_t roots_count_modules(struct heap *heap);
