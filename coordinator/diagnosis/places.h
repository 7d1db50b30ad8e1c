// Stacks, boiled down to the few things that a finding can say of one.
#pragma once

#include "analysis/gist.h"

struct place {
    uint32_t frame;  // the job's own line, or else the leaf's function
    uint32_t callee; // a string: the function that the line calls, if that is Python
    uint32_t activity;
    uint16_t is_own;
    uint16_t delegates; // to a framework, a pool or a lock, so a wait here is for other Python code
};

struct places {
    struct dictionary *dictionary;
    struct gists gists;
    struct intern keys;
    ARRAY(uint32_t) by_stack; // plus 1
};

void places_init(struct places *places, struct dictionary *dictionary);
void places_fini(struct places *places);

uint32_t places_find(struct places *places, uint32_t stack);
struct place places_get(const struct places *places, uint32_t id);
