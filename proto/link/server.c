#include "link/server.h"

#include "common/array.h"
#include "common/clock.h"
#include "common/map.h"
#include "link/connection.h"
#include "link/envelope.h"

#include <sys/queue.h>
#include <sys/resource.h>

#define MAX_UNAUTHENTICATED_PEERS 1024
#define MAX_READ_ONLY_PEERS 256 // so that they leave descriptors for the agents
#define UNAUTHENTICATED_PEER_PATIENCE_NS (10 * SECOND)
#define IDLE_PATIENCE_NS MINUTE
#define ACCEPTORS 64 // nng lets only 128 callers queue, and the next must wait a second
#define SPARE_DESCRIPTORS (ACCEPTORS + 64) // for the recording and the results
#define MAX_BACKLOG (256 * KIB)
#define ROUNDS_INTERVAL_MS 100

// A peer pays for each message in time, and is not read while it owes more than the credit.
#define COST_OF_OUR_CPU 8
#define COST_OF_A_BYTE_NS 60 // 16 MiB a second
#define COST_OF_A_MESSAGE_NS (500 * MICROSECOND)
#define CREDIT_NS (500 * MILLISECOND)

enum stage {
    STAGE_SILENT,
    STAGE_DENIED,
    STAGE_WELCOMED,
    STAGE_PROVEN,
};

TAILQ_HEAD(peer_queue, peer);

struct peer {
    struct server *server;
    connection_id id;
    struct connection *connection;
    enum stage stage;
    bool is_read_only;
    struct noise_session session;

    int64_t since_ns;      // when it joined its queue
    int64_t paid_until_ns; // when it will owe nothing
    struct peer_queue *queue;
    TAILQ_ENTRY(peer) queue_entry;
};

struct server {
    struct server_events events;
    struct token token, read_only_token;
    struct mailbox *mailbox;
    nng_stream_listener *listener;
    struct acceptor {
        struct server *server;
        struct operation accepting;
    } acceptors[ACCEPTORS];
    uv_timer_t rounds;

    connection_id last_id;
    struct map peers;                                      // by id
    struct peer_queue unauthenticated_peers, active, held; // each with the longest there first
    size_t unauthenticated_peer_count, read_only_peer_count, capacity;
    struct buffer outgoing;
};

// A peer that is closing is in no queue.
static void requeue(struct peer *peer, struct peer_queue *queue)
{
    struct server *server = peer->server;
    if (peer->queue)
        TAILQ_REMOVE(peer->queue, peer, queue_entry);
    server->unauthenticated_peer_count -= peer->queue == &server->unauthenticated_peers;
    server->unauthenticated_peer_count += queue == &server->unauthenticated_peers;
    peer->queue = queue;
    peer->since_ns = clock_monotonic_ns();
    if (queue)
        TAILQ_INSERT_TAIL(queue, peer, queue_entry);
}

static void hang_up(struct peer *peer)
{
    requeue(peer, NULL);
    connection_hang_up(peer->connection);
}

static void turn_away(struct peer *peer, const char *cause)
{
    peer->server->events.denied(peer->server->events.context, cause);
    hang_up(peer);
}

static void destroy_peer(struct peer *peer)
{
    requeue(peer, NULL);
    peer->server->read_only_peer_count -= peer->is_read_only && peer->stage == STAGE_PROVEN;
    connection_destroy(peer->connection);
    free(peer);
}

static void on_closed(void *context, int status)
{
    struct peer *peer = context;
    struct server *server = peer->server;
    map_remove(&server->peers, peer->id);
    if (status == NNG_EMSGSIZE)
        server->events.denied(server->events.context, peer->stage == STAGE_PROVEN
                                                          ? "it sent a message of over 16 MiB"
                                                          : "it speaks another protocol");
    else if (status == NNG_ECRYPTO || status == NNG_EPEERAUTH)
        server->events.denied(server->events.context, "it failed the TLS handshake");
    if (peer->stage == STAGE_PROVEN)
        server->events.disconnected(server->events.context, peer->id);
    destroy_peer(peer);
}

static bool welcome(struct peer *peer, const struct token *token, const struct greeting *hello)
{
    struct noise_handshake handshake;
    envelope_start_handshake(token, &handshake);
    uint8_t *reply = envelope_begin_greeting(GREETING_WELCOME, &peer->server->outgoing);
    return hello->handshake && noise_respond(&handshake, hello->handshake, reply, &peer->session);
}

static void answer_hello(struct peer *peer, const uint8_t *bytes, size_t size)
{
    struct server *server = peer->server;
    struct greeting hello;
    if (!envelope_parse_greeting(bytes, size, &hello) || hello.kind != GREETING_HELLO) {
        turn_away(peer, "it speaks another protocol");
        return;
    }
    peer->stage = STAGE_WELCOMED;
    peer->is_read_only = !welcome(peer, &server->token, &hello);
    if (peer->is_read_only && !welcome(peer, &server->read_only_token, &hello)) {
        peer->stage = STAGE_DENIED;
        envelope_begin_greeting(GREETING_DENIED, &server->outgoing);
        server->events.denied(server->events.context, hello.version == LINK_VERSION
                                                          ? "it has another token"
                                                          : "it speaks another link version");
    }
    connection_send(peer->connection, &server->outgoing);
}

static void charge(struct peer *peer, int64_t cost_ns)
{
    int64_t now_ns = clock_monotonic_ns();
    peer->paid_until_ns = MAX(peer->paid_until_ns, now_ns) + cost_ns;
    bool is_held = peer->paid_until_ns > now_ns + CREDIT_NS;
    requeue(peer, is_held ? &peer->server->held : &peer->server->active);
    connection_hold(peer->connection, is_held);
}

static void admit(struct peer *peer)
{
    struct server *server = peer->server;
    if (peer->is_read_only &&
        server->read_only_peer_count >= MIN(MAX_READ_ONLY_PEERS, server->capacity / 4)) {
        turn_away(peer, "too many callers have the read-only token");
        return;
    }
    server->read_only_peer_count += peer->is_read_only;
    peer->stage = STAGE_PROVEN;
    connection_trust(peer->connection);
}

static void take_request(struct peer *peer, uint8_t *bytes, size_t size)
{
    struct server *server = peer->server;
    int64_t cpu_ns = -clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct arena arena = {0};
    const Wire__Request *request =
        envelope_open(bytes, size, &peer->session, &wire__request__descriptor, &arena);
    if (!request) {
        turn_away(peer, "its message was altered, replayed or malformed");
    } else if (peer->stage == STAGE_WELCOMED) {
        admit(peer);
    } else {
        server->events.requested(server->events.context, peer->id, request);
    }
    arena_fini(&arena);
    cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (peer->queue)
        charge(peer,
               COST_OF_OUR_CPU * cpu_ns + COST_OF_A_BYTE_NS * (int64_t)size + COST_OF_A_MESSAGE_NS);
}

static void on_received(void *context, uint8_t *bytes, size_t size)
{
    struct peer *peer = context;
    if (peer->stage == STAGE_SILENT)
        answer_hello(peer, bytes, size);
    else if (peer->stage == STAGE_DENIED)
        hang_up(peer);
    else
        take_request(peer, bytes, size);
}

static void accept_next(struct acceptor *acceptor)
{
    if (!acceptor->accepting.is_pending)
        nng_stream_listener_accept(acceptor->server->listener,
                                   operation_begin(&acceptor->accepting, NULL, 0));
}

// When full, evict the oldest unauthenticated peer: handshakes are quick.
static void on_accepted(void *context, int status)
{
    struct acceptor *acceptor = context;
    struct server *server = acceptor->server;
    if (status)
        return; // The next rounds try again.
    nng_stream *stream = nng_aio_get_output(acceptor->accepting.aio, 0);
    accept_next(acceptor);
    if (server->unauthenticated_peer_count == MAX_UNAUTHENTICATED_PEERS ||
        server->peers.count >= server->capacity) {
        if (!server->unauthenticated_peer_count) {
            server->events.denied(server->events.context, "no descriptor is left; raise ulimit -n");
            nng_stream_free(stream);
            return;
        }
        hang_up(TAILQ_FIRST(&server->unauthenticated_peers));
    }

    struct peer *peer = NEW(struct peer);
    *peer = (struct peer){server, .id = ++server->last_id};
    peer->connection = connection_create(stream, server->mailbox,
                                         (struct connection_events){peer, on_received, on_closed});
    map_put_pointer(&server->peers, peer->id, peer);
    requeue(peer, &server->unauthenticated_peers);
}

static void expire(struct peer_queue *queue, int64_t before_ns)
{
    while (!TAILQ_EMPTY(queue) && TAILQ_FIRST(queue)->since_ns < before_ns)
        hang_up(TAILQ_FIRST(queue));
}

static void make_rounds(uv_timer_t *timer)
{
    struct server *server = timer->data;
    int64_t now_ns = clock_monotonic_ns();
    expire(&server->unauthenticated_peers, now_ns - UNAUTHENTICATED_PEER_PATIENCE_NS);
    expire(&server->active, now_ns - IDLE_PATIENCE_NS);
    for (struct peer *peer = TAILQ_FIRST(&server->held), *next; peer; peer = next) {
        next = TAILQ_NEXT(peer, queue_entry);
        if (peer->paid_until_ns <= now_ns + CREDIT_NS)
            charge(peer, 0);
    }
    for (size_t i = 0; i < ACCEPTORS; i++)
        accept_next(&server->acceptors[i]);
}

bool server_create(uv_loop_t *loop, struct endpoint *endpoint, const struct token *token,
                   struct server_events events, struct server **created, struct error *error)
{
    nng_stream_listener *listener;
    *created = NULL;
    if (!endpoint_listen(endpoint, &listener, error))
        return false;
    struct mailbox *mailbox = mailbox_create(loop);
    if (!mailbox) {
        error_format(error, "cannot listen: %m");
        nng_stream_listener_free(listener);
        return false;
    }
    struct server *server = *created = NEW(struct server);
    *server = (struct server){events, *token, .mailbox = mailbox, .listener = listener};
    token_derive_read_only(token, &server->read_only_token);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    server->capacity = limit.rlim_cur - MIN(limit.rlim_cur / 2, SPARE_DESCRIPTORS);
    TAILQ_INIT(&server->unauthenticated_peers);
    TAILQ_INIT(&server->active);
    TAILQ_INIT(&server->held);
    for (struct acceptor *each = server->acceptors; each < server->acceptors + ACCEPTORS; each++) {
        each->server = server;
        operation_init(&each->accepting, mailbox, on_accepted, each);
    }
    uv_timer_init(loop, &server->rounds);
    server->rounds.data = server;
    uv_timer_start(&server->rounds, make_rounds, 0, ROUNDS_INTERVAL_MS);
    return true;
}

static void free_server(uv_handle_t *timer)
{
    free(timer->data);
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    nng_stream_listener_close(server->listener);
    for (size_t i = 0; i < ACCEPTORS; i++)
        operation_abandon_stream(&server->acceptors[i].accepting);
    for (size_t i = 0; i < server->peers.capacity; i++)
        if (server->peers.entries[i].value)
            destroy_peer(map_get_pointer(&server->peers, server->peers.entries[i].key));
    nng_stream_listener_free(server->listener);
    mailbox_destroy(server->mailbox);
    map_fini(&server->peers);
    buffer_fini(&server->outgoing);
    uv_close((uv_handle_t *)&server->rounds, free_server);
}

bool server_is_read_only(const struct server *server, connection_id connection)
{
    const struct peer *peer = map_get_pointer(&server->peers, connection);
    return peer && peer->is_read_only;
}

void server_reply(struct server *server, connection_id connection, const Wire__Reply *reply)
{
    struct peer *peer = map_get_pointer(&server->peers, connection);
    if (!peer || !peer->queue)
        return;
    if (connection_backlog(peer->connection) > MAX_BACKLOG) {
        turn_away(peer, "it does not read its replies");
        return;
    }
    envelope_seal(&reply->base, &peer->session, &server->outgoing);
    connection_send(peer->connection, &server->outgoing);
    if (peer->queue == &server->active)
        requeue(peer, peer->queue);
}

void server_refuse(struct server *server, connection_id connection, const char *cause)
{
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.body_case = WIRE__REPLY__BODY_REFUSAL;
    reply.refusal = (char *)cause;
    server_reply(server, connection, &reply);
}
