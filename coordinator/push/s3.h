// Puts objects into a bucket.
#pragma once

#include "push/credentials.h"

struct object {
    const char *path; // escaped for a URL
    const char *type; // a whole header
    const uint8_t *bytes;
    size_t size;
};

struct bucket {
    struct exchange *exchange;
    struct arena *arena;
    const char *name;

    struct aws aws;
    const char *region, *endpoint; // the second is null for AWS's own
    struct credentials credentials;
};

// Set the first three fields before. Close it either way.
MUST_CHECK bool bucket_open(struct bucket *bucket, struct error *error);
void bucket_close(struct bucket *bucket);
// A large object goes in parts, which are deleted if it fails.
MUST_CHECK bool bucket_put(struct bucket *bucket, const struct object *object, struct error *error);

// Escapes all but what a URL's path holds as it is.
const char *escape_for_url(const char *text, bool keeps_slashes, struct arena *arena);
