// Messages over one nng stream, each behind its length as a big-endian 32-bit number.
//
// The peer starts unauthenticated, and may send only small messages. Nothing is read until its last
// message has been handled, so a peer can hold at most one message's worth of memory.
#pragma once

#include "common/buffer.h"
#include "link/operation.h"

#define MAX_UNAUTHENTICATED_PEER_MESSAGE_SIZE 256

struct connection;

// Both run on the loop.
struct connection_events {
    void *context;
    void (*received)(void *context, uint8_t *bytes, size_t size);
    // Last of all, and never from within a call of ours. It may destroy the connection.
    void (*closed)(void *context, int nng_status);
};

// Takes the stream.
struct connection *connection_create(nng_stream *stream, struct mailbox *mailbox,
                                     struct connection_events events);
// Before `closed`, only just ahead of the mailbox. Messages not yet sent are lost.
void connection_destroy(struct connection *connection);

// Allows the peer messages of any size up to MAX_MESSAGE_SIZE.
void connection_trust(struct connection *connection);
// While it is held, what has been read already is still delivered.
void connection_hold(struct connection *connection, bool is_held);

// Never blocks.
void connection_send(struct connection *connection, const struct buffer *message);
size_t connection_backlog(const struct connection *connection); // bytes that wait their turn
void connection_hang_up(struct connection *connection);
