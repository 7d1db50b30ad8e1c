// The dialing end of the link, for the agent and profctl.
#pragma once

#include "proto/channel.h"
#include "proto/link.pb-c.h"
#include "proto/token.h"

// All run on the loop, and must not destroy the client.
struct client_events {
    void *context;
    void (*connected)(void *context);
    void (*replied)(void *context, const Wire__Reply *reply);
    void (*denied)(void *context, const struct error *cause);
    void (*disconnected)(void *context); // whether or not `connected` came before
};

struct client;

// See channel_dial() for `patient`. Destroy `*client` even on failure.
MUST_CHECK bool client_create(uv_loop_t *loop, const struct address *address,
                              const struct token *token, bool patient, struct client_events events,
                              struct client **client, struct error *error);
void client_destroy(struct client *client);

// Does nothing unless connected.
void client_send(struct client *client, const Wire__Request *request);
// Drops the connection, so that a new one is dialed.
void client_hang_up(struct client *client);
