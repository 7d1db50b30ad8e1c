#include "link/connection.h"

#include "wire/message.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH_SIZE sizeof(uint32_t)
#define MIN_READ_SIZE (2 * KIB)
#define MAX_READ_SIZE (16 * KIB)

struct connection {
    nng_stream *stream;
    struct connection_events events;
    size_t max_message_size;
    size_t read_size; // grows to fit the peer's batches, each of which then takes one read
    bool is_held, is_delivering;
    int failure; // why it is closing, or 0

    struct operation reading, writing;
    struct operation closing; // brings the news back to the loop
    struct buffer incoming;
    size_t filled; // of `incoming`
    struct buffer outgoing, backlog;
    size_t written; // of `outgoing`
};

static void on_closing(void *context, int status)
{
    (void)status;
    struct connection *connection = context;
    if (!connection->reading.is_pending && !connection->writing.is_pending &&
        !connection->closing.is_pending)
        connection->events.closed(connection->events.context, connection->failure);
}

static void fail(struct connection *connection, int status)
{
    if (connection->failure)
        return;
    connection->failure = status;
    nng_stream_close(connection->stream);
    nng_aio *aio = operation_begin(&connection->closing, NULL, 0);
    if (nng_aio_begin(aio))
        nng_aio_finish(aio, 0);
}

// After a read or a write. If it is false, the connection may have been destroyed.
static bool survives(struct connection *connection, int status)
{
    if (status)
        fail(connection, status);
    if (!connection->failure)
        return true;
    on_closing(connection, 0);
    return false;
}

// Of the message that starts at `offset`; 0 until its length is there.
static size_t length_at(const struct connection *connection, size_t offset)
{
    uint32_t length = 0;
    if (connection->filled - offset >= LENGTH_SIZE)
        memcpy(&length, connection->incoming.bytes + offset, LENGTH_SIZE);
    return be32toh(length);
}

static void read_more(struct connection *connection)
{
    if (connection->failure || connection->is_held || connection->is_delivering ||
        connection->reading.is_pending)
        return;
    struct buffer *incoming = &connection->incoming;
    size_t room =
        MAX(connection->read_size, LENGTH_SIZE + length_at(connection, 0)) - connection->filled;
    buffer_truncate(incoming, connection->filled);
    nng_stream_recv(connection->stream,
                    operation_begin(&connection->reading, buffer_extend(incoming, room), room));
}

static void deliver(struct connection *connection)
{
    struct buffer *incoming = &connection->incoming;
    size_t done = 0;
    while (!connection->failure) {
        size_t length = length_at(connection, done);
        if (length > connection->max_message_size)
            fail(connection, NNG_EMSGSIZE);
        if (connection->filled - done < LENGTH_SIZE + length || connection->failure)
            break;
        connection->events.received(connection->events.context,
                                    incoming->bytes + done + LENGTH_SIZE, length);
        done += LENGTH_SIZE + length;
        connection->read_size = CLAMP(LENGTH_SIZE + length, connection->read_size, MAX_READ_SIZE);
    }
    connection->filled -= done;
    if (!connection->filled)
        buffer_fini(incoming);
    else if (done)
        memmove(incoming->bytes, incoming->bytes + done, connection->filled);
}

static void on_read(void *context, int status)
{
    struct connection *connection = context;
    if (!survives(connection, status))
        return;
    connection->filled += nng_aio_count(connection->reading.aio);
    connection->is_delivering = true;
    deliver(connection);
    connection->is_delivering = false;
    read_more(connection);
}

static void write_more(struct connection *connection)
{
    struct buffer *outgoing = &connection->outgoing;
    if (connection->writing.is_pending)
        return;
    if (connection->written == outgoing->size) {
        buffer_fini(outgoing);
        *outgoing = connection->backlog;
        connection->backlog = (struct buffer){0};
        connection->written = 0;
    }
    if (outgoing->size)
        nng_stream_send(connection->stream,
                        operation_begin(&connection->writing, outgoing->bytes + connection->written,
                                        outgoing->size - connection->written));
}

static void on_written(void *context, int status)
{
    struct connection *connection = context;
    if (!survives(connection, status))
        return;
    connection->written += nng_aio_count(connection->writing.aio);
    write_more(connection);
}

struct connection *connection_create(nng_stream *stream, struct mailbox *mailbox,
                                     struct connection_events events)
{
    struct connection *connection = NEW(struct connection);
    *connection = (struct connection){stream, events,
                                      .max_message_size = MAX_UNAUTHENTICATED_PEER_MESSAGE_SIZE,
                                      .read_size = MIN_READ_SIZE};
    operation_init(&connection->reading, mailbox, on_read, connection);
    operation_init(&connection->writing, mailbox, on_written, connection);
    operation_init(&connection->closing, mailbox, on_closing, connection);
    read_more(connection);
    return connection;
}

void connection_destroy(struct connection *connection)
{
    if (!connection)
        return;
    if (!connection->failure)
        nng_stream_close(connection->stream);
    operation_fini(&connection->reading);
    operation_fini(&connection->writing);
    operation_fini(&connection->closing);
    nng_stream_free(connection->stream);
    buffer_fini(&connection->incoming);
    buffer_fini(&connection->outgoing);
    buffer_fini(&connection->backlog);
    free(connection);
}

void connection_trust(struct connection *connection)
{
    connection->max_message_size = MAX_MESSAGE_SIZE;
}

void connection_hold(struct connection *connection, bool is_held)
{
    connection->is_held = is_held;
    read_more(connection);
}

void connection_send(struct connection *connection, const struct buffer *message)
{
    if (connection->failure)
        return;
    buffer_append(&connection->backlog, &(uint32_t){htobe32(message->size)}, LENGTH_SIZE);
    buffer_append(&connection->backlog, message->bytes, message->size);
    write_more(connection);
}

size_t connection_backlog(const struct connection *connection)
{
    return connection->backlog.size;
}

void connection_hang_up(struct connection *connection)
{
    fail(connection, NNG_ECLOSED);
}
