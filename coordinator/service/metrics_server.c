#include "service/metrics_server.h"

#include "common/clock.h"
#include "common/parse.h"
#include "common/text.h"
#include "link/http_server.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SILENCE_NS MINUTE

struct metrics_server {
    struct http_server *http;
    int port;
    pthread_mutex_t lock;
    struct buffer text;
    int64_t published_ns;
};

static bool is_for(const char *uri, const char *path)
{
    return text_starts_with(uri, path) && strcspn(uri, "?") == strlen(path);
}

static void answer(void *context, struct http_request request, struct http_response *response)
{
    struct metrics_server *server = context;
    pthread_mutex_lock(&server->lock);
    if (!is_for(request.uri, "/metrics") && !is_for(request.uri, "/healthz")) {
        http_respond(response, 404, "there are /metrics and /healthz");
    } else if (!server->text.size || clock_monotonic_ns() > server->published_ns + MAX_SILENCE_NS) {
        http_respond(response, 503, "the coordinator is not taking samples");
    } else if (is_for(request.uri, "/healthz")) {
        http_respond(response, 200, "ok");
    } else {
        response->type = "text/plain; version=0.0.4; charset=utf-8";
        buffer_append(&response->body, server->text.bytes, server->text.size);
    }
    pthread_mutex_unlock(&server->lock);
}

bool metrics_server_create(const char *address, struct metrics_server **created,
                           struct error *error)
{
    struct metrics_server *server = *created = NEW(struct metrics_server);
    *server = (struct metrics_server){.lock = PTHREAD_MUTEX_INITIALIZER};
    const char *colon = strrchr(address, ':');
    int64_t port;
    if (!parse_integer(colon ? colon + 1 : address, &port) || port < 0 || port > UINT16_MAX)
        return FAIL(error, "--metrics '%.100s' is not a port, or HOST:PORT", address);
    char host[256];
    int is_bracketed = *address == '[' && colon && colon[-1] == ']';
    snprintf(host, sizeof host, "%.*s", colon ? (int)(colon - address) - 2 * is_bracketed : 0,
             address + is_bracketed);
    server->port = (int)port;
    return http_server_create(text_equal(host, "*") ? "" : host, &server->port, answer, server,
                              &server->http, error);
}

void metrics_server_destroy(struct metrics_server *server)
{
    if (!server)
        return;
    http_server_destroy(server->http);
    buffer_fini(&server->text);
    free(server);
}

int metrics_server_port(const struct metrics_server *server)
{
    return server->port;
}

void metrics_server_publish(struct metrics_server *server, struct buffer text)
{
    pthread_mutex_lock(&server->lock);
    buffer_fini(&server->text);
    server->text = text;
    server->published_ns = clock_monotonic_ns();
    pthread_mutex_unlock(&server->lock);
}
