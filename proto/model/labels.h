// Pairs of a key and a value, packed into one string: what a process is part of, or what an event
// says of itself.
#pragma once

#include "common/options.h"

#define LABEL_SEPARATOR '\x1f' // ends each "key=value"
#define HIDDEN_LABEL_MARK '.'  // starts the keys that are ours, and are not shown
#define MAX_USER_LABELS_SIZE 1024

struct labels {
    char text[2 * MAX_USER_LABELS_SIZE]; // zeroed is empty
};

struct label {
    char key[128], value[1024];
};

// Reads the pair at `*cursor`, and moves past it. False at the end.
bool labels_next(const char **cursor, struct label *label);
bool labels_find(const char *labels, const char *key, struct label *label);
// The rank that a process with these labels has, or has inherited.
bool labels_find_rank(const char *labels, struct label *label);
#define RANK_WHEN_ALONE "0" // by which a job with no ranks is shown and selected

// Replaces the key's value. False, and no change, if it does not fit.
bool labels_set(struct labels *labels, const char *key, const char *value);
struct labels labels_without_hidden(const char *labels);
void labels_set_all(struct labels *labels, const char *others);

// Sets each "KEY=VALUE" that a user gave, with any credential masked.
MUST_CHECK bool labels_parse(const text_list *pairs, struct labels *labels, struct error *error);

// clang-format off
#define LABEL_OPTION(list, what) \
    {"label", .value_name = "KEY=VALUE", .texts = (list), .help = what "; repeatable"}
// clang-format on
