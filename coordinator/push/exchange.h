// One HTTP request and its reply, tried again while that may help.
#pragma once

#include "common/arena.h"
#include "push/upload.h"

#include <curl/curl.h>

struct request {
    const char *method, *url;
    const char *headers[6]; // ends with null
    const void *body;
    size_t size;
    const char *signature, *user, *password; // for AWS; or null
    bool is_nearby;                          // is tried briefly, and never through a proxy
    bool counts;                             // towards the progress
};

struct exchange {
    CURL *curl;
    const char *authorities;          // a file, or null
    struct upload_progress *progress; // or null

    // Of the last reply.
    long status; // 0 if there was none
    struct buffer headers, body;
};

void exchange_init(struct exchange *exchange, struct upload_progress *progress);
void exchange_fini(struct exchange *exchange);

// True for a status of success. The error holds no part of the URL but its host.
MUST_CHECK bool exchange_perform(struct exchange *exchange, const struct request *request,
                                 struct error *error);
// These replace `value` with a part of the last reply. False if it has none.
bool exchange_header(const struct exchange *exchange, const char *name, struct buffer *value);
bool exchange_element(const struct exchange *exchange, const char *name, struct buffer *value);

// Without white space at either end, in `arena`. Null if it is unset or blank.
const char *environment_text(const char *name, struct arena *arena);
// It is null, or has no line break.
bool fits_in_header(const char *text);
