#include "proto/channel.h"

#include "common/array.h"
#include "proto/message.h"

#include <nng/nng.h>
#include <nng/protocol/reqrep0/rep.h>
#include <nng/protocol/reqrep0/req.h>
#include <sodium.h>

#define QUEUE_DEPTH 4096
#define MESSAGES_PER_TURN 256 // then timers get their turn
#define REQUEST_ID 0x80000001 // replies say what they answer, so one id serves for all

typedef ARRAY(connection_id) connection_list;

struct channel {
    nng_socket socket;
    bool is_listener;
    struct channel_events events;
    uv_poll_t readable;
    uv_async_t news;
    int open_handles;

    uv_mutex_t lock; // nng's threads add to these two
    connection_list opened, closed;
};

static void note_connection(nng_pipe pipe, nng_pipe_ev event, void *context)
{
    struct channel *channel = context;
    connection_list *list = event == NNG_PIPE_EV_ADD_PRE ? &channel->opened : &channel->closed;
    uv_mutex_lock(&channel->lock);
    array_push(list, nng_pipe_id(pipe));
    uv_mutex_unlock(&channel->lock);
    uv_async_send(&channel->news);
}

static connection_list take_list(struct channel *channel, connection_list *list)
{
    uv_mutex_lock(&channel->lock);
    connection_list taken = *list;
    *list = (connection_list){0};
    uv_mutex_unlock(&channel->lock);
    return taken;
}

static void announce_opened(struct channel *channel)
{
    connection_list opened = take_list(channel, &channel->opened);
    array_each(connection, &opened)
        channel->events.opened(channel->events.context, *connection);
    array_fini(&opened);
}

// A connection's events keep their order: opened, its messages, closed.
static void serve(struct channel *channel)
{
    connection_list closed = take_list(channel, &channel->closed);
    announce_opened(channel);
    nng_msg *message;
    for (int turn = 0; turn < MESSAGES_PER_TURN; turn++) {
        if (nng_recvmsg(channel->socket, &message, NNG_FLAG_NONBLOCK) != 0)
            break;
        announce_opened(channel);
        channel->events.received(channel->events.context, nng_pipe_id(nng_msg_get_pipe(message)),
                                 nng_msg_body(message), nng_msg_len(message));
        nng_msg_free(message);
    }
    array_each(connection, &closed)
        channel->events.closed(channel->events.context, *connection);
    array_fini(&closed);
}

static void on_readable(uv_poll_t *handle, int status, int events)
{
    (void)status, (void)events;
    serve(handle->data);
}

static void on_news(uv_async_t *handle)
{
    serve(handle->data);
}

static struct channel *create(uv_loop_t *loop, bool is_listener, struct channel_events events,
                              struct error *error)
{
    nng_socket socket;
    int fd, status = sodium_init() < 0 ? NNG_ECRYPTO
                     : is_listener     ? nng_rep0_open_raw(&socket)
                                       : nng_req0_open_raw(&socket);
    if (status || (status = nng_socket_get_int(socket, NNG_OPT_RECVFD, &fd))) {
        error_format(error, "cannot open a socket: %s", nng_strerror(status));
        return NULL;
    }
    struct channel *channel = NEW(struct channel);
    *channel = (struct channel){socket, is_listener, events, .open_handles = 2};
    uv_mutex_init(&channel->lock);
    uv_async_init(loop, &channel->news, on_news);
    uv_poll_init(loop, &channel->readable, fd);
    channel->news.data = channel->readable.data = channel;
    uv_poll_start(&channel->readable, UV_READABLE, on_readable);

    nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, MAX_MESSAGE_SIZE);
    nng_socket_set_int(socket, NNG_OPT_SENDBUF, is_listener ? QUEUE_DEPTH : 64);
    nng_socket_set_int(socket, NNG_OPT_RECVBUF, 64);
    nng_socket_set_ms(socket, NNG_OPT_RECONNMINT, 100);
    nng_socket_set_ms(socket, NNG_OPT_RECONNMAXT, 1000);
    nng_pipe_notify(socket, NNG_PIPE_EV_ADD_PRE, note_connection, channel);
    nng_pipe_notify(socket, NNG_PIPE_EV_REM_POST, note_connection, channel);
    return channel;
}

static int listen_on(nng_socket socket, const struct address *address, nng_listener *listener)
{
    if (*address->host)
        return nng_listen(socket, address_url(address).text, listener, 0);
    // An IPv6 socket takes both families, where the kernel has IPv6.
    struct address any = {.scheme = "tcp", .host = "::", .port = address->port};
    int status = nng_listen(socket, address_url(&any).text, listener, 0);
    if (status == 0 || status == NNG_EADDRINUSE)
        return status;
    any = (struct address){.scheme = "tcp", .host = "0.0.0.0", .port = address->port};
    return nng_listen(socket, address_url(&any).text, listener, 0);
}

bool channel_listen(uv_loop_t *loop, struct address *address, struct channel_events events,
                    struct channel **channel, struct error *error)
{
    if (!(*channel = create(loop, true, events, error)))
        return false;
    nng_listener listener;
    int status = listen_on((*channel)->socket, address, &listener);
    if (status == 0 && address->port == 0)
        status = nng_listener_get_int(listener, NNG_OPT_TCP_BOUND_PORT, &address->port);
    return status == 0 ||
           FAIL(error, "cannot listen on %s: %s; %s", address_display(address).text,
                nng_strerror(status),
                status == NNG_EADDRINUSE ? "stop what uses it, or choose another with --listen"
                                         : "check --listen");
}

bool channel_dial(uv_loop_t *loop, const struct address *address, bool patient,
                  struct channel_events events, struct channel **channel, struct error *error)
{
    if (!(*channel = create(loop, false, events, error)))
        return false;
    int status = nng_dial((*channel)->socket, address_url(address).text, NULL,
                          patient ? NNG_FLAG_NONBLOCK : 0);
    return status == 0 ||
           FAIL(error,
                "cannot reach a coordinator at %s: %s; start profcoord, or check --coordinator",
                address_display(address).text,
                status == NNG_EADDRINVAL ? "unknown host" : nng_strerror(status));
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct channel *channel = handle->data;
    if (--channel->open_handles)
        return;
    uv_mutex_destroy(&channel->lock);
    array_fini(&channel->opened);
    array_fini(&channel->closed);
    free(channel);
}

void channel_destroy(struct channel *channel)
{
    if (!channel)
        return;
    uv_close((uv_handle_t *)&channel->readable, on_handle_closed);
    nng_close(channel->socket); // waits for its callbacks, which use `news`
    uv_close((uv_handle_t *)&channel->news, on_handle_closed);
}

void channel_send(struct channel *channel, connection_id connection, const struct buffer *message)
{
    nng_msg *copy;
    if (nng_msg_alloc(&copy, 0) != 0)
        return;
    if ((channel->is_listener && nng_msg_header_append_u32(copy, connection) != 0) ||
        nng_msg_header_append_u32(copy, REQUEST_ID) != 0 ||
        nng_msg_append(copy, message->bytes, message->size) != 0 ||
        nng_sendmsg(channel->socket, copy, NNG_FLAG_NONBLOCK) != 0)
        nng_msg_free(copy);
}

void channel_hang_up(connection_id connection)
{
    nng_pipe_close((nng_pipe){connection});
}
