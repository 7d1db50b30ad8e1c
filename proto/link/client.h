// The dialing end of the link, for the agent and profctl. A client is one connection.
#pragma once

#include "link/endpoint.h"
#include "link/token.h"
#include "wire/link.pb-c.h"

#include <uv.h>

enum ending {
    // Nobody answered. The cause is a few words.
    ENDING_UNKNOWN_HOST,
    ENDING_REFUSED,
    ENDING_UNREACHABLE,
    // One side would not have the other, and a person must look.
    ENDING_WRONG_TOKEN,
    ENDING_DENIED,

    ENDING_HUNG_UP,
};

static inline bool ending_is_unanswered(enum ending ending)
{
    return ending <= ENDING_UNREACHABLE;
}

// All run on the loop, and must not destroy the client.
struct client_events {
    void *context;
    void (*connected)(void *context);
    void (*replied)(void *context, const Wire__Reply *reply);
    void (*ended)(void *context, enum ending ending, const struct error *cause);
};

struct client;

// Starts to dial. There is no timeout. Destroy `*client` even on failure.
MUST_CHECK bool client_create(uv_loop_t *loop, const struct endpoint *endpoint,
                              const struct token *token, struct client_events events,
                              struct client **client, struct error *error);
// The loop must run once more to free the memory.
void client_destroy(struct client *client);

// Does nothing unless connected.
void client_send(struct client *client, const Wire__Request *request);
