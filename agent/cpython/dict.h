// Dicts, and what Python keeps in them: attributes and modules. Lookups give 0 on any failure.
#pragma once

#include "common/array.h"
#include "cpython/python.h"

#define MAX_DICT_ENTRIES 65536 // the rest are not seen

struct dict_item {
    remote_address key, value;
    remote_address slot; // where the dict keeps the value
    uint64_t hash;       // of the key; 0 where the dict keeps none, as one of strings may not
};
typedef ARRAY(struct dict_item) dict_items;

// Replaces `items`.
MUST_CHECK bool dict_read(const struct python *python, remote_address dict, dict_items *items);
uint64_t dict_size(const struct python *python, remote_address dict);

// Names are ASCII. Each of these scans, so keep what they find.
remote_address dict_find(const struct python *python, remote_address dict, const char *name);
remote_address object_attribute(const struct python *python, remote_address object,
                                const char *name); // in its dict or slots, not its class

// Looks for a module's global variable in the main interpreter, again only after more imports.
struct global_search {
    uint64_t modules_seen;
    remote_address found; // its value at the time
    remote_address globals, keys, slot;
};
remote_address global_find(const struct python *python, struct global_search *search,
                           const char *module, const char *name);
// The same, for a variable that changes: its value now.
remote_address global_read(const struct python *python, struct global_search *search,
                           const char *module, const char *name);
