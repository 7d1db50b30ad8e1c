#include "link/client.h"

#include "common/text.h"
#include "link/connection.h"
#include "link/envelope.h"

#include <netdb.h>

#include <stdlib.h>

struct client {
    struct client_events events;
    struct url where;
    struct mailbox *mailbox;
    nng_stream_dialer *dialer;
    struct operation dialing;
    struct connection *connection;

    bool has_session, has_ended;
    struct noise_handshake handshake;
    struct noise_session session;
    struct buffer outgoing;
};

// The format has one %s, for the address.
static void end(struct client *client, enum ending ending, const char *format)
{
    struct error cause;
    error_format(&cause, format, client->where.text);
    if (client->connection)
        connection_hang_up(client->connection);
    if (!client->has_ended)
        client->events.ended(client->events.context, ending, &cause);
    client->has_ended = true;
}

static void on_closed(void *context, int status)
{
    struct client *client = context;
    if (client->has_session)
        end(client, ENDING_HUNG_UP, "the coordinator at %s hung up");
    else if (text_starts_with(client->where.text, "tls+"))
        end(client, ENDING_DENIED,
            status == NNG_EPEERAUTH
                ? "the certificate at %s is not for that name, has expired, or is not signed by "
                  "--tls-ca"
                : "TLS failed at %s; check that the coordinator listens on tls+tcp://, that "
                  "--tls-ca signs its certificate for that name, and whether it wants --tls-cert");
    else
        end(client, ENDING_DENIED,
            "what listens at %s is no coordinator, or wants tls+tcp://; check --coordinator");
}

static void conclude_handshake(struct client *client, const uint8_t *bytes, size_t size)
{
    struct greeting greeting;
    if (!envelope_parse_greeting(bytes, size, &greeting)) {
        on_closed(client, 0);
    } else if (greeting.version != LINK_VERSION) {
        end(client, ENDING_DENIED,
            "the coordinator at %s speaks another version of the link; upgrade the coordinator");
    } else if (greeting.kind == GREETING_DENIED) {
        end(client, ENDING_WRONG_TOKEN,
            "the coordinator at %s has another token; use the one that 'profctl token' prints on "
            "its node");
    } else if (greeting.kind != GREETING_WELCOME || !greeting.handshake ||
               !noise_conclude(&client->handshake, greeting.handshake, &client->session)) {
        end(client, ENDING_DENIED,
            "what answers at %s does not know the token, and may be an impostor; it was sent "
            "nothing");
    } else {
        client->has_session = true;
        connection_trust(client->connection);
        envelope_seal(NULL, &client->session, &client->outgoing);
        connection_send(client->connection, &client->outgoing);
        client->events.connected(client->events.context);
    }
}

static void on_received(void *context, uint8_t *bytes, size_t size)
{
    struct client *client = context;
    if (!client->has_session) {
        conclude_handshake(client, bytes, size);
        return;
    }
    struct arena arena = {0};
    const Wire__Reply *reply =
        envelope_open(bytes, size, &client->session, &wire__reply__descriptor, &arena);
    if (reply)
        client->events.replied(client->events.context, reply);
    else
        end(client, ENDING_DENIED, "a message from %s was altered on its way");
    arena_fini(&arena);
}

static enum ending explain_dial_failure(int status, struct error *cause)
{
    // nng adds NNG_ESYSERR to those of getaddrinfo's codes that it does not know, which are
    // negative.
    int resolver_status = status - NNG_ESYSERR;
    bool is_resolvers = resolver_status < 0 && resolver_status > -1000;
    if (is_resolvers || status == NNG_EADDRINVAL || status == NNG_EAGAIN) {
        error_format(cause, "%s",
                     is_resolvers           ? gai_strerror(resolver_status)
                     : status == NNG_EAGAIN ? "no name server answers"
                                            : "unknown host");
        return ENDING_UNKNOWN_HOST;
    }
    error_format(cause, "%s", nng_strerror(status));
    return status == NNG_ECONNREFUSED ? ENDING_REFUSED : ENDING_UNREACHABLE;
}

static void on_dialed(void *context, int status)
{
    struct client *client = context;
    if (status) {
        struct error cause;
        client->events.ended(client->events.context, explain_dial_failure(status, &cause), &cause);
        return;
    }
    client->connection =
        connection_create(nng_aio_get_output(client->dialing.aio, 0), client->mailbox,
                          (struct connection_events){client, on_received, on_closed});
    noise_greet(&client->handshake, envelope_begin_greeting(GREETING_HELLO, &client->outgoing));
    connection_send(client->connection, &client->outgoing);
}

bool client_create(uv_loop_t *loop, const struct endpoint *endpoint, const struct token *token,
                   struct client_events events, struct client **created, struct error *error)
{
    nng_stream_dialer *dialer;
    *created = NULL;
    if (!endpoint_prepare_dial(endpoint, &dialer, error))
        return false;
    struct mailbox *mailbox = mailbox_create(loop);
    if (!mailbox) {
        error_format(error, "cannot dial: %m");
        nng_stream_dialer_free(dialer);
        return false;
    }
    struct client *client = *created = NEW(struct client);
    *client =
        (struct client){events, address_display(&endpoint->address), mailbox, .dialer = dialer};
    envelope_start_handshake(token, &client->handshake);
    operation_init(&client->dialing, client->mailbox, on_dialed, client);
    nng_stream_dialer_dial(dialer, operation_begin(&client->dialing, NULL, 0));
    return true;
}

// nng 1.11 crashes if a dialer is freed just as its lookup or connection ends, and does not tell
// when they have. So an interrupted one is kept until the next, which in an agent is seconds later.
static void retire(nng_stream_dialer *dialer, bool was_interrupted)
{
    static nng_stream_dialer *kept;
    nng_stream_dialer_free(was_interrupted ? kept : dialer);
    if (was_interrupted)
        kept = dialer;
}

void client_destroy(struct client *client)
{
    if (!client)
        return;
    connection_destroy(client->connection);
    nng_stream_dialer_close(client->dialer);
    operation_abandon_stream(&client->dialing);
    retire(client->dialer, client->dialing.is_pending);
    mailbox_destroy(client->mailbox);
    buffer_fini(&client->outgoing);
    free(client);
}

void client_send(struct client *client, const Wire__Request *request)
{
    if (!client->has_session)
        return;
    envelope_seal(&request->base, &client->session, &client->outgoing);
    connection_send(client->connection, &client->outgoing);
}
