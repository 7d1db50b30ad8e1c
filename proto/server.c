#include "proto/server.h"

#include "common/map.h"
#include "proto/envelope.h"

#include <stdlib.h>

struct peer {
    bool has_session;
    struct noise_session session;
};

struct server {
    struct channel *channel;
    struct server_events events;
    struct token token;
    struct map peers; // by connection
    struct buffer outgoing;
};

static void on_opened(void *context, connection_id connection)
{
    struct server *server = context;
    map_put_pointer(&server->peers, connection, NEW(struct peer));
}

static void on_closed(void *context, connection_id connection)
{
    struct server *server = context;
    free(map_get_pointer(&server->peers, connection));
    map_remove(&server->peers, connection);
    server->events.disconnected(server->events.context, connection);
}

static void answer_hello(struct server *server, connection_id connection, struct peer *peer,
                         const struct envelope *hello)
{
    struct noise_handshake handshake;
    envelope_start_handshake(&server->token, &handshake);
    uint8_t *welcome = envelope_begin(ENVELOPE_WELCOME, NOISE_HANDSHAKE_SIZE, &server->outgoing);
    peer->has_session = envelope_is_handshake(hello, ENVELOPE_HELLO) &&
                        noise_respond(&handshake, hello->body, welcome, &peer->session);
    if (!peer->has_session) {
        envelope_begin(ENVELOPE_DENIED, 0, &server->outgoing);
        server->events.denied(server->events.context, hello->version == LINK_VERSION
                                                          ? "it has another token"
                                                          : "it speaks another link version");
    }
    channel_send(server->channel, connection, &server->outgoing);
}

static void on_received(void *context, connection_id connection, uint8_t *bytes, size_t size)
{
    struct server *server = context;
    struct peer *peer = map_get_pointer(&server->peers, connection);
    struct envelope envelope;
    if (!peer || !envelope_parse(bytes, size, &envelope)) {
        channel_hang_up(connection);
    } else if (envelope.kind == ENVELOPE_HELLO) {
        answer_hello(server, connection, peer, &envelope);
    } else if (peer->has_session) {
        struct arena arena = {0};
        const Wire__Request *request =
            envelope_open(&envelope, &peer->session, &wire__request__descriptor, &arena);
        if (request)
            server->events.requested(server->events.context, connection, request);
        else
            channel_hang_up(connection);
        arena_fini(&arena);
    }
    // Anything else was queued for the peer's previous connection, and will be sent again.
}

bool server_create(uv_loop_t *loop, struct address *address, const struct token *token,
                   struct server_events events, struct server **server, struct error *error)
{
    *server = NEW(struct server);
    **server = (struct server){.events = events, .token = *token};
    return channel_listen(loop, address,
                          (struct channel_events){*server, on_opened, on_received, on_closed},
                          &(*server)->channel, error);
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    channel_destroy(server->channel);
    map_fini_freeing_values(&server->peers);
    buffer_fini(&server->outgoing);
    free(server);
}

void server_reply(struct server *server, connection_id connection, const Wire__Reply *reply)
{
    struct peer *peer = map_get_pointer(&server->peers, connection);
    if (!peer || !peer->has_session)
        return;
    envelope_seal(&reply->base, &peer->session, &server->outgoing);
    channel_send(server->channel, connection, &server->outgoing);
}

void server_refuse(struct server *server, connection_id connection, const char *cause)
{
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.body_case = WIRE__REPLY__BODY_REFUSAL;
    reply.refusal = (char *)cause;
    server_reply(server, connection, &reply);
}
