#include "proto/client.h"

#include "proto/envelope.h"

#include <stdlib.h>

struct client {
    struct channel *channel;
    struct client_events events;
    struct address address;
    struct token token;

    connection_id connection;
    bool has_session;
    struct noise_handshake handshake;
    struct noise_session session;
    struct buffer outgoing;
};

static void on_closed(void *context, connection_id connection)
{
    struct client *client = context;
    if (connection != client->connection)
        return;
    client->connection = 0;
    client->has_session = false;
    client->events.disconnected(client->events.context);
}

static void on_opened(void *context, connection_id connection)
{
    struct client *client = context;
    if (client->connection)
        on_closed(client, client->connection);
    client->connection = connection;
    envelope_start_handshake(&client->token, &client->handshake);
    noise_greet(&client->handshake,
                envelope_begin(ENVELOPE_HELLO, NOISE_HANDSHAKE_SIZE, &client->outgoing));
    channel_send(client->channel, connection, &client->outgoing);
}

static void continue_handshake(struct client *client, const struct envelope *envelope)
{
    if (envelope->kind == ENVELOPE_DENIED) {
        struct error cause;
        struct url where = address_display(&client->address);
        if (envelope->version == LINK_VERSION)
            error_format(&cause,
                         "the coordinator at %s has another token; use the one that 'profctl "
                         "token' prints on its node",
                         where.text);
        else
            error_format(&cause,
                         "the coordinator at %s speaks link version %d, and this program %d; "
                         "upgrade the coordinator",
                         where.text, envelope->version, LINK_VERSION);
        client->events.denied(client->events.context, &cause);
    } else if (envelope_is_handshake(envelope, ENVELOPE_WELCOME) &&
               noise_conclude(&client->handshake, envelope->body, &client->session)) {
        client->has_session = true;
        client->events.connected(client->events.context);
    }
}

static void on_received(void *context, connection_id connection, uint8_t *bytes, size_t size)
{
    struct client *client = context;
    struct envelope envelope;
    if (connection != client->connection || !envelope_parse(bytes, size, &envelope))
        return;
    if (!client->has_session) {
        continue_handshake(client, &envelope);
        return;
    }
    struct arena arena = {0};
    const Wire__Reply *reply =
        envelope_open(&envelope, &client->session, &wire__reply__descriptor, &arena);
    if (reply)
        client->events.replied(client->events.context, reply);
    arena_fini(&arena);
}

bool client_create(uv_loop_t *loop, const struct address *address, const struct token *token,
                   bool patient, struct client_events events, struct client **client,
                   struct error *error)
{
    *client = NEW(struct client);
    **client = (struct client){.events = events, .address = *address, .token = *token};
    return channel_dial(loop, address, patient,
                        (struct channel_events){*client, on_opened, on_received, on_closed},
                        &(*client)->channel, error);
}

void client_destroy(struct client *client)
{
    if (!client)
        return;
    channel_destroy(client->channel);
    buffer_fini(&client->outgoing);
    free(client);
}

void client_send(struct client *client, const Wire__Request *request)
{
    if (!client->has_session)
        return;
    envelope_seal(&request->base, &client->session, &client->outgoing);
    channel_send(client->channel, client->connection, &client->outgoing);
}

void client_hang_up(struct client *client)
{
    if (client->connection)
        channel_hang_up(client->connection);
}
