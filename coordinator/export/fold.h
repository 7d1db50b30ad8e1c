// The distinct stacks with their weights, for the formats that have no time axis.
#pragma once

#include "export/export.h"

// Both are stacks of the profile's dictionary. The first has a marker for each group.
struct fold {
    uint32_t groups, stack;
    int64_t amount; // in nanoseconds or bytes
    int64_t count;  // in samples or bytes, rounded so that the sum stays true
};
typedef ARRAY(struct fold) fold_list;

void folds_collect(struct profile *profile, const struct export_options *options, fold_list *folds);

#define MAX_FOLD_DEPTH (MAX_STACK_DEPTH + MAX_KEY_WIDTH)
// Fills `frames` from the root, and returns their number, which is never 0.
size_t fold_unwind(const struct dictionary *dictionary, const struct fold *fold,
                   uint32_t frames[MAX_FOLD_DEPTH]);
