// The listening end of the link. Only peers that know the token, or its read-only one, get past it,
// and no peer can take more than its share of time or memory.
#pragma once

#include "link/endpoint.h"
#include "link/token.h"
#include "wire/link.pb-c.h"

#include <uv.h>

typedef uint64_t connection_id; // never 0, and never used again

// All run on the loop, and must not destroy the server.
struct server_events {
    void *context;
    void (*requested)(void *context, connection_id connection, const Wire__Request *request);
    void (*denied)(void *context, const char *cause);              // which lasts
    void (*disconnected)(void *context, connection_id connection); // only of those who got past
};

struct server;

// A port of 0 is replaced with the one chosen. Destroy `*server` even on failure.
MUST_CHECK bool server_create(uv_loop_t *loop, struct endpoint *endpoint, const struct token *token,
                              struct server_events events, struct server **server,
                              struct error *error);
// Replies not yet sent are lost. The loop must run once more to free the memory.
void server_destroy(struct server *server);

// Whether it came with the read-only token. False once it is gone.
bool server_is_read_only(const struct server *server, connection_id connection);

// Never blocks, and does nothing if the connection is gone.
void server_reply(struct server *server, connection_id connection, const Wire__Reply *reply);
void server_refuse(struct server *server, connection_id connection, const char *cause);
