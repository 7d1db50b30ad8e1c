// The account of a census, and how two differ.
#pragma once

#include "common/base.h"
#include "wire/link.pb-c.h"

enum account_item {
    ACCOUNT_OBJECTS,
    ACCOUNT_BUFFERS,
    ACCOUNT_NATIVE,
    ACCOUNT_FREE,
    ACCOUNT_UNEXPLAINED,
    ACCOUNT_FILES, // from here on, memory is not private
    ACCOUNT_SHARED,
    ACCOUNT_ITEM_COUNT,
};

extern const struct account_name {
    const char *key, *meaning;
} account_names[ACCOUNT_ITEM_COUNT];

double census_account(const Wire__Census *census, enum account_item item);
double census_private_bytes(const Wire__Census *census);
double census_resident_bytes(const Wire__Census *census);

// Null if the census does not list it.
const Wire__Census__Amount *census_find_type(const Wire__Census *census, const char *name);
// What an earlier census has of one of the later's holders. A census may list a holder whole, or in
// parts.
double census_earlier_bytes(const Wire__Census *earlier, const Wire__Census *later,
                            const Wire__Census__Holder *holder);
