#include "web/viewer.h"

#include "common/text.h"
#include "export/page/html.h"
#include "link/token.h"
#include "web/question.h"

#include <arpa/inet.h>
#include <nng/nng.h>
#include <nng/supplemental/http/http.h>
#include <semaphore.h>
#include <sodium.h>
#include <string.h>
#include <strings.h>

#define MAX_ROWS 200000
#define MAX_BYTES (48 * MIB)
#define MAX_READERS 2 // which bounds the memory, and lets a quick answer pass a slow one

struct viewer {
    struct viewed_runs runs;
    char path[40], url[80];
    nng_http_server *server;
    sem_t readers;
    _Atomic bool is_closing;
    _Atomic uint64_t abandoned; // the ticket of a question whose page has moved on
};

struct reading_state {
    const struct viewer *viewer;
    uint64_t ticket;
};

static bool should_give_up(void *context, int64_t spans)
{
    (void)spans;
    const struct reading_state *state = context;
    return state->viewer->is_closing ||
           (state->ticket && state->ticket == state->viewer->abandoned);
}

// With two runs, or with two ranges of one.
static bool write_comparison(const struct viewer *viewer, const struct question *question,
                             struct profile *after, struct buffer *body, struct error *error)
{
    struct selection selection = question->selection;
    int run = question->earlier.end_ns ? question->run : BEFORE;
    if (question->earlier.end_ns) {
        selection.from_ns = question->earlier.start_ns;
        selection.to_ns = MAX(question->earlier.end_ns, selection.from_ns);
    }
    struct profile before;
    struct comparison comparison;
    bool is_read = profile_open(&before, viewer->runs.paths[run], selection, error);
    if (is_read) {
        is_read =
            comparison_init(&comparison, (struct profile *[]){&before, after}, ANY_BASIS, false,
                            error) &&
            dataset_write(after, (struct dataset_request){.comparison = &comparison}, body, error);
        comparison_fini(&comparison);
    }
    profile_fini(&before);
    return is_read;
}

static bool write_answer(struct viewer *viewer, const struct question *question,
                         struct buffer *body, struct error *error)
{
    struct profile profile;
    struct reading_state state = {viewer, question->ticket};
    struct dataset_request request = {question->parts, MAX_ROWS, MAX_BYTES, .file = question->file};
    sem_wait(&viewer->readers);
    bool is_read =
        profile_open(&profile, viewer->runs.paths[question->run], question->selection, error);
    profile.progress = (struct progress){&state, should_give_up};
    is_read = is_read &&
              (question->compares ? write_comparison(viewer, question, &profile, body, error)
                                  : dataset_write(&profile, request, body, error)) &&
              (!should_give_up(&state, 0) || FAIL(error, "the reading was given up"));
    profile_fini(&profile);
    sem_post(&viewer->readers);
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

static uint16_t answer_question(struct viewer *viewer, const char *query, const char **type,
                                struct buffer *body)
{
    struct question question;
    struct error error;
    bool is_answered = question_parse(query, &viewer->runs.selection, &question, &error) &&
                       write_answer(viewer, &question, body, &error);
    question_fini(&question);
    if (!is_answered)
        return refuse(NNG_HTTP_STATUS_BAD_REQUEST, error.text, body);
    *type = "application/gzip";
    return NNG_HTTP_STATUS_OK;
}

static uint16_t answer(struct viewer *viewer, nng_http_req *request, const char **type,
                       struct buffer *body)
{
    const char *uri = nng_http_req_get_uri(request);
    size_t size = strlen(viewer->path);
    if (!is_for_loopback(nng_http_req_get_header(request, "Host")))
        return refuse(NNG_HTTP_STATUS_FORBIDDEN, "this server answers only as localhost", body);
    if (strlen(uri) < size || sodium_memcmp(uri, viewer->path, size) != 0)
        return refuse(NNG_HTTP_STATUS_FORBIDDEN,
                      "open the whole address that 'profctl view' printed", body);
    if (text_starts_with(uri + size, "data?"))
        return answer_question(viewer, uri + size + strlen("data?"), type, body);
    if (text_starts_with(uri + size, "abandon?")) {
        viewer->abandoned = text_number_after(uri + size, "ticket=");
        buffer_append_text(body, "abandoned\n"); // nng takes no empty body
    } else if (!uri[size] || uri[size] == '?') {
        FILE *stream = buffer_open_stream(body);
        html_write_served(viewer->runs.paths[BEFORE] != viewer->runs.paths[AFTER], stream);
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

// It follows from the user's token and the runs, so that links outlast a restart.
static void choose_path(struct viewer *viewer)
{
    struct token token;
    if (token_find_or_create(NULL, &token, &(struct error){0}) != TOKEN_FOUND)
        token_generate(&token);
    struct buffer input = {0};
    buffer_format(&input, "profctl view\n%s", token.text);
    for (int side = BEFORE; side <= AFTER; side++) {
        char *path = realpath(viewer->runs.paths[side], NULL);
        buffer_format(&input, "\n%s", path ? path : "");
        free(path);
    }
    uint8_t secret[16];
    char text[2 * sizeof secret + 1];
    crypto_generichash(secret, sizeof secret, input.bytes, input.size, NULL, 0);
    snprintf(viewer->path, sizeof viewer->path, "/%s/",
             sodium_bin2hex(text, sizeof text, secret, sizeof secret));
    buffer_fini(&input);
}

bool viewer_create(struct viewed_runs runs, int port, struct viewer **created, struct error *error)
{
    struct viewer *viewer = *created = NEW(struct viewer);
    viewer->runs = runs;
    sem_init(&viewer->readers, 0, MAX_READERS);
    choose_path(viewer);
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
    sem_destroy(&viewer->readers);
    free(viewer);
}

const char *viewer_url(const struct viewer *viewer)
{
    return viewer->url;
}
