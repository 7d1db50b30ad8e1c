// Answers HTTP's GET requests, on nng's threads.
#pragma once

#include "common/buffer.h"

struct http_request {
    const char *uri, *host; // the second may be null
};

struct http_response {
    uint16_t status;    // 200 at first
    const char *type;   // plain text at first
    struct buffer body; // which must not stay empty
};

typedef void http_handler(void *context, struct http_request request,
                          struct http_response *response);

struct http_server;

// An empty host is every interface. A port of 0 is replaced with the one chosen.
MUST_CHECK bool http_server_create(const char *host, int *port, http_handler *handle, void *context,
                                   struct http_server **server, struct error *error);
// Waits for the requests that are being answered. It takes null.
void http_server_destroy(struct http_server *server);

// Replaces the response with a line of text.
void http_respond(struct http_response *response, uint16_t status, const char *line);
