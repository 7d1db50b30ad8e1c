#include "web/viewer.h"

#include "common/text.h"
#include "export/dataset.h"
#include "link/token.h"

#include <arpa/inet.h>
#include <nng/nng.h>
#include <nng/supplemental/http/http.h>
#include <pthread.h>
#include <sodium.h>
#include <string.h>
#include <strings.h>

#define MAX_ROWS 500000
#define MAX_BYTES (48 * MIB)
#define PREVIEW_ROWS 100000
#define PREVIEW_NS (400 * MILLISECOND)

struct viewer {
    const char *run;
    struct selection selection;
    char path[40], url[80];
    nng_http_server *server;
    pthread_mutex_t reading; // one scan at a time bounds the memory
    _Atomic bool is_closing;
    _Atomic uint64_t latest; // the newest request's page, above its number
};

// One request for data.
struct question {
    struct viewer *viewer;
    struct selection selection;
    uint64_t ticket;
    int64_t deadline_ns; // 0 for none
};

// A page that has asked again has no use for the older answer.
static bool should_give_up(void *context, int64_t spans)
{
    (void)spans;
    const struct question *question = context;
    uint64_t latest = question->viewer->latest;
    return question->viewer->is_closing ||
           (latest >> 32 == question->ticket >> 32 && latest > question->ticket) ||
           (question->deadline_ns && clock_monotonic_ns() > question->deadline_ns);
}

static int64_t parameter(const char *query, const char *key, int64_t otherwise)
{
    int64_t value = text_number_after(query, key);
    return value < 0 ? otherwise : value;
}

static bool read_data(struct viewer *viewer, const char *query, struct buffer *body,
                      struct error *error)
{
    const int64_t last_us = MAX_TIME_NS / MICROSECOND;
    struct question question = {viewer, viewer->selection,
                                .ticket = parameter(query, "&ticket=", 0)};
    struct selection *selection = &question.selection;
    bool is_preview = parameter(query, "&preview=", 0);
    int64_t from_ns = MIN(parameter(query, "&from=", 0), last_us) * MICROSECOND;
    int64_t to_ns = MIN(parameter(query, "&to=", last_us), last_us) * MICROSECOND;
    selection->from_ns = MAX(selection->from_ns, from_ns);
    selection->to_ns = CLAMP(to_ns, selection->from_ns, selection->to_ns);
    viewer->latest = question.ticket;

    pthread_mutex_lock(&viewer->reading);
    struct profile profile;
    bool is_read = profile_open(&profile, viewer->run, *selection, error);
    size_t node = parameter(query, "&node=", INT32_MAX);
    if (node < profile.nodes.count)
        profile.selection.only_node = profile.nodes.items[node].id;
    question.deadline_ns = is_preview ? clock_monotonic_ns() + PREVIEW_NS : 0;
    profile.progress = (struct progress){&question, should_give_up};
    is_read = is_read && dataset_write(&profile,
                                       (struct dataset_limits){is_preview ? PREVIEW_ROWS : MAX_ROWS,
                                                               MAX_BYTES},
                                       body, NULL, error);
    profile_fini(&profile);
    pthread_mutex_unlock(&viewer->reading);
    return is_read;
}

// A site can point a name of its own at loopback. Any port will do, for the sake of tunnels.
static bool is_for_loopback(const char *host)
{
    static const char *const names[] = {"localhost", "127.0.0.1", "[::1]"};
    for (size_t i = 0; host && i < COUNT_OF(names); i++) {
        size_t size = strlen(names[i]);
        if (strncasecmp(host, names[i], size) == 0 &&
            (!host[size] ||
             (host[size] == ':' && !host[size + 1 + strspn(host + size + 1, "0123456789")])))
            return true;
    }
    return false;
}

static uint16_t refuse(uint16_t status, const char *cause, struct buffer *body)
{
    buffer_truncate(body, 0);
    buffer_format(body, "%s\n", cause);
    return status;
}

static uint16_t answer(struct viewer *viewer, nng_http_req *request, const char **type,
                       struct buffer *body)
{
    const char *uri = nng_http_req_get_uri(request);
    size_t size = strlen(viewer->path);
    struct error error;
    if (!is_for_loopback(nng_http_req_get_header(request, "Host")))
        return refuse(NNG_HTTP_STATUS_FORBIDDEN, "this server answers only as localhost", body);
    if (strlen(uri) < size || sodium_memcmp(uri, viewer->path, size) != 0)
        return refuse(NNG_HTTP_STATUS_FORBIDDEN,
                      "open the whole address that 'profctl view' printed", body);
    if (text_starts_with(uri + size, "data?")) {
        if (!read_data(viewer, uri + size, body, &error))
            return refuse(NNG_HTTP_STATUS_INTERNAL_SERVER_ERROR, error.text, body);
        *type = "application/gzip";
    } else if (!uri[size] || uri[size] == '?') {
        FILE *stream = buffer_open_stream(body);
        html_write(NULL, stream);
        fclose(stream);
        *type = "text/html; charset=utf-8";
    } else {
        return refuse(NNG_HTTP_STATUS_NOT_FOUND, "there is no such page", body);
    }
    return NNG_HTTP_STATUS_OK;
}

// On one of nng's threads.
static void on_request(nng_aio *operation)
{
    struct viewer *viewer = nng_http_handler_get_data(nng_aio_get_input(operation, 1));
    const char *type = "text/plain; charset=utf-8";
    struct buffer body = {0};
    uint16_t status = answer(viewer, nng_aio_get_input(operation, 0), &type, &body);
    nng_http_res *response = NULL;
    bool failed = nng_http_res_alloc(&response) || nng_http_res_set_status(response, status) ||
                  nng_http_res_set_header(response, "Content-Type", type) ||
                  nng_http_res_set_header(response, "Cache-Control", "no-store") ||
                  nng_http_res_set_header(response, "X-Content-Type-Options", "nosniff") ||
                  nng_http_res_copy_data(response, body.bytes, body.size);
    if (failed)
        abort(); // out of memory
    buffer_fini(&body);
    nng_aio_set_output(operation, 0, response);
    nng_aio_finish(operation, 0);
}

static int listen_on(struct viewer *viewer, int port, nng_sockaddr *address)
{
    nng_url *url;
    nng_http_handler *handler;
    snprintf(viewer->url, sizeof viewer->url, "http://127.0.0.1:%d", port);
    int status = nng_url_parse(&url, viewer->url);
    if (status)
        return status;
    status = nng_http_server_hold(&viewer->server, url);
    nng_url_free(url);
    if (status || (status = nng_http_handler_alloc(&handler, "", on_request)))
        return status;
    nng_http_handler_set_tree(handler);
    nng_http_handler_set_data(handler, viewer, NULL);
    nng_http_handler_collect_body(handler, true, 0);
    if ((status = nng_http_server_add_handler(viewer->server, handler)))
        nng_http_handler_free(handler);
    status = status ? status : nng_http_server_start(viewer->server);
    return status ? status : nng_http_server_get_addr(viewer->server, address);
}

bool viewer_create(const char *run, struct selection selection, int port, struct viewer **created,
                   struct error *error)
{
    struct viewer *viewer = *created = NEW(struct viewer);
    *viewer = (struct viewer){run, selection, .reading = PTHREAD_MUTEX_INITIALIZER};
    struct token secret;
    token_generate(&secret);
    snprintf(viewer->path, sizeof viewer->path, "/%.32s/", secret.text);
    nng_sockaddr address;
    int status = listen_on(viewer, port, &address);
    if (status)
        return FAIL(error, "cannot listen on port %d: %s; choose another --port", port,
                    nng_strerror(status));
    snprintf(viewer->url, sizeof viewer->url, "http://127.0.0.1:%u%s", ntohs(address.s_in.sa_port),
             viewer->path);
    return true;
}

void viewer_destroy(struct viewer *viewer)
{
    viewer->is_closing = true;
    if (viewer->server)
        nng_http_server_release(viewer->server);
    nng_fini(); // waits for its threads
    free(viewer);
}

const char *viewer_url(const struct viewer *viewer)
{
    return viewer->url;
}
