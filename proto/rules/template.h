// Text with fields in braces, such as "stage {context.stage_id}".
#pragma once

#include "common/arena.h"

#define MAX_STEPS 8
#define MAX_GLOBALS 24

struct template_field {
    enum {
        FROM_LOCAL,    // {name}; for a whole process, the argument after that one
        FROM_GLOBAL,   // {module:name}
        FROM_VARIABLE, // {$NAME}, of the environment
        FROM_CALL,     // {@call}, the job's own function that is being called
    } root;
    const char *module, *name;
    size_t global_number;

    // Each goes to an attribute, or a dict's item. With `.name[key]` that is a set, and the step
    // goes on to the member whose attribute `key` is the local variable `key`. The set must
    // be one that its owner keeps for life.
    struct template_step {
        const char *name, *key;
    } steps[MAX_STEPS];
    size_t step_count;
};

// Zeroed is none.
struct name_template {
    struct template_part {
        const char *text;                   // or else...
        const struct template_field *field; // ...this
    } * parts;
    size_t count;
};

// `*global_count` numbers the fields that start at a module.
MUST_CHECK bool template_parse(const char *text, struct arena *arena, size_t *global_count,
                               struct name_template *parsed, struct error *error);
bool template_has_root(const struct name_template *parsed, int root);
