// What grew and shrank from one profile to another. docs/comparing.md gives the method.
#pragma once

#include "findings/diff_input.h"

enum {
    BEFORE,
    AFTER
};

// What the two sides are made to have in common.
enum basis {
    PER_RUN,
    PER_TASK,
    PER_SECOND,
};
#define ANY_BASIS (-1)
extern const char *const basis_names[]; // ends with NULL

struct change {
    const char *name, *file; // the second only for a function
    double seconds[2];
    double variance; // of their difference
    size_t tasks[2];
};
typedef ARRAY(struct change) change_list;

struct changed_stack {
    uint32_t stack;
    double seconds[2];
};

struct comparison {
    struct diff_input sides[2];
    enum basis basis;
    struct change whole;
    double step_seconds[2];       // the median of all ranks' steps; or 0
    change_list tasks, functions; // the greatest change first
    struct dictionary dictionary; // whose frames have no lines, and files no folders
    ARRAY(struct changed_stack) stacks;
    struct arena texts;
};

// Fails if either profile has no work in it. Finish the comparison either way.
MUST_CHECK bool comparison_init(struct comparison *comparison, struct profile *profiles[2],
                                int basis, bool takes_all, struct error *error);
void comparison_fini(struct comparison *comparison);

double change_seconds(const struct change *change);
double change_noise_seconds(const struct change *change); // that sampling alone may explain
bool change_is_large(const struct comparison *comparison, const struct change *change);
// That, and more than noise.
bool change_is_real(const struct comparison *comparison, const struct change *change);
