#include "link/http_server.h"

#include <arpa/inet.h>
#include <nng/nng.h>
#include <nng/supplemental/http/http.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// nng frees it, with its handler.
struct http_server {
    nng_http_server *server;
    pthread_rwlock_t answering;
    http_handler *handle; // null once it is destroyed
    void *context;
};

// nng never lets go of a handler that a request meets just as its server closes. This shows a leak
// checker that we know.
static nng_http_handler *volatile last_handler;

void http_respond(struct http_response *response, uint16_t status, const char *line)
{
    response->status = status;
    response->type = "text/plain; charset=utf-8";
    buffer_truncate(&response->body, 0);
    buffer_format(&response->body, "%s\n", line);
}

static void on_request(nng_aio *operation)
{
    struct http_server *server = nng_http_handler_get_data(nng_aio_get_input(operation, 1));
    nng_http_req *request = nng_aio_get_input(operation, 0);
    struct http_response response = {NNG_HTTP_STATUS_OK, .type = "text/plain; charset=utf-8"};
    pthread_rwlock_rdlock(&server->answering);
    if (server->handle)
        server->handle(server->context,
                       (struct http_request){nng_http_req_get_uri(request),
                                             nng_http_req_get_header(request, "Host")},
                       &response);
    else
        http_respond(&response, NNG_HTTP_STATUS_SERVICE_UNAVAILABLE, "the server is closing");
    pthread_rwlock_unlock(&server->answering);
    nng_http_res *reply = NULL;
    bool failed = nng_http_res_alloc(&reply) || nng_http_res_set_status(reply, response.status) ||
                  nng_http_res_set_header(reply, "Content-Type", response.type) ||
                  nng_http_res_set_header(reply, "Cache-Control", "no-store") ||
                  nng_http_res_set_header(reply, "X-Content-Type-Options", "nosniff") ||
                  nng_http_res_copy_data(reply, response.body.bytes, response.body.size);
    if (failed)
        abort(); // out of memory
    buffer_fini(&response.body);
    nng_aio_set_output(operation, 0, reply);
    nng_aio_finish(operation, 0);
}

// The handler owns the server from when it is made.
static int add_handler(nng_http_server *listener, struct http_server *server)
{
    nng_http_handler *handler;
    int status = nng_http_handler_alloc(&handler, "", on_request);
    if (status) {
        free(server);
        return status;
    }
    last_handler = handler;
    nng_http_handler_set_tree(handler);
    nng_http_handler_set_data(handler, server, free);
    nng_http_handler_collect_body(handler, true, 0);
    if ((status = nng_http_server_add_handler(listener, handler)))
        nng_http_handler_free(handler);
    return status;
}

bool http_server_create(const char *host, int *port, http_handler *handle, void *context,
                        struct http_server **created, struct error *error)
{
    char text[512];
    nng_url *url = NULL;
    nng_http_server *listener = NULL;
    nng_sockaddr address;
    *created = NULL;
    snprintf(text, sizeof text, strchr(host, ':') ? "http://[%s]:%d" : "http://%s:%d",
             *host ? host : "0.0.0.0", *port);
    int status = nng_url_parse(&url, text);
    status = status ? status : nng_http_server_hold(&listener, url);
    if (url)
        nng_url_free(url);
    if (!status) {
        *created = NEW(struct http_server);
        **created = (struct http_server){listener, PTHREAD_RWLOCK_INITIALIZER, handle, context};
        status = add_handler(listener, *created);
    }
    status = status ? status : nng_http_server_start(listener);
    status = status ? status : nng_http_server_get_addr(listener, &address);
    if (!status) {
        *port =
            ntohs(address.s_family == NNG_AF_INET6 ? address.s_in6.sa_port : address.s_in.sa_port);
        return true;
    }
    if (listener)
        nng_http_server_release(listener);
    *created = NULL;
    return FAIL(error, "cannot listen on %s: %s; choose another port", text + strlen("http://"),
                nng_strerror(status));
}

void http_server_destroy(struct http_server *server)
{
    if (!server)
        return;
    pthread_rwlock_wrlock(&server->answering);
    server->handle = NULL;
    pthread_rwlock_unlock(&server->answering);
    nng_http_server_release(server->server);
}
