// One request to an OpenTelemetry collector, by OTLP over HTTP, and what its reply means.
#pragma once

#include "common/buffer.h"

#include <curl/curl.h>

struct otlp_client {
    CURL *curl;
    CURLU *url;
    struct curl_slist *headers;
    struct buffer body, reply;
    _Atomic int64_t deadline_ns; // monotonic, or 0; any thread may set it, to end a request
};

enum otlp_outcome {
    OTLP_ACCEPTED,
    OTLP_REFUSED, // in whole or in part, and not to be sent again
    OTLP_TOO_LARGE,
    OTLP_FAILED, // for now
    OTLP_ABANDONED,
};

// Takes its headers from the environment. Finish it either way.
MUST_CHECK bool otlp_client_init(struct otlp_client *client, const char *url, struct error *error);
void otlp_client_fini(struct otlp_client *client);

// Blocks. The error holds no header, and no part of the URL but its host and port.
enum otlp_outcome otlp_client_send(struct otlp_client *client, const struct buffer *request,
                                   struct error *error);
// How long the last reply asked us to wait; or 0.
int64_t otlp_client_retry_after_ns(const struct otlp_client *client);
