// The listening end of the link. Only peers that know the token get past it.
#pragma once

#include "proto/channel.h"
#include "proto/link.pb-c.h"
#include "proto/token.h"

// All run on the loop, and must not destroy the server.
struct server_events {
    void *context;
    void (*requested)(void *context, connection_id connection, const Wire__Request *request);
    void (*denied)(void *context, const char *cause);
    void (*disconnected)(void *context, connection_id connection);
};

struct server;

// Destroy `*server` even on failure.
MUST_CHECK bool server_create(uv_loop_t *loop, struct address *address, const struct token *token,
                              struct server_events events, struct server **server,
                              struct error *error);
void server_destroy(struct server *server);

// Does nothing if the connection is gone.
void server_reply(struct server *server, connection_id connection, const Wire__Reply *reply);
void server_refuse(struct server *server, connection_id connection, const char *cause);
