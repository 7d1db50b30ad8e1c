// An nng socket on a libuv loop; the only code that knows nng. Both ends are raw REQ and REP
// sockets: nothing is resent or timed out behind our back, and one connection keeps its order.
#pragma once

#include "common/buffer.h"
#include "proto/address.h"

#include <uv.h>

typedef uint32_t connection_id; // never 0

// All run on the loop. They may send and hang up, but not destroy the channel.
struct channel_events {
    void *context;
    void (*opened)(void *context, connection_id connection);
    void (*received)(void *context, connection_id connection, uint8_t *bytes, size_t size);
    void (*closed)(void *context, connection_id connection);
};

struct channel;

// A port of 0 is replaced with the one chosen.
MUST_CHECK bool channel_listen(uv_loop_t *loop, struct address *address,
                               struct channel_events events, struct channel **channel,
                               struct error *error);
// If `patient`, returns at once and redials for ever. If not, blocks until the first try ends.
MUST_CHECK bool channel_dial(uv_loop_t *loop, const struct address *address, bool patient,
                             struct channel_events events, struct channel **channel,
                             struct error *error);
// Messages not yet sent are lost. The loop must run once more to free the memory.
void channel_destroy(struct channel *channel);

// Never blocks. A message to a peer that is not reading is dropped.
void channel_send(struct channel *channel, connection_id connection, const struct buffer *message);
void channel_hang_up(connection_id connection);
