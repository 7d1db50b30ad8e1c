#include "web/viewer.h"

#include "common/capture.h"
#include "common/file.h"
#include "common/text.h"
#include "export/page/html.h"
#include "link/http_server.h"
#include "link/token.h"

#include <nng/nng.h>
#include <semaphore.h>
#include <sodium.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define MAX_READERS 2 // which bounds the memory, and lets a quick answer pass a slow one
#define MAX_REMOTE_SIZE (64 * MIB)

struct viewer {
    struct viewed_runs runs;
    char path[40], url[80];
    struct http_server *server;
    sem_t readers;
    _Atomic bool is_closing;
    _Atomic int64_t abandoned; // the ticket of a question whose page has moved on
};

struct ticket {
    const struct viewer *viewer;
    int64_t number; // or -1
};

static bool should_give_up(void *context, int64_t spans)
{
    (void)spans;
    const struct ticket *ticket = context;
    return ticket->viewer->is_closing ||
           (ticket->number > 0 && ticket->number == ticket->viewer->abandoned);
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

// In a process of its own, since talking to a coordinator needs the threads that this one is among.
static void ask_coordinator(const struct viewer *viewer, const char *query,
                            struct http_response *response)
{
    char program[PATH_MAX];
    struct buffer option = {0};
    struct capture capture = {MAX_REMOTE_SIZE, .max_ns = HOUR};
    struct error error;
    path_beside_program("profctl", program);
    buffer_format(&option, "--question=&%s", query); // an option cannot be empty
    if (!capture_run(&capture,
                     (const char *[]){program, "answer", viewer->runs.paths[AFTER],
                                      buffer_text(&option), NULL},
                     environ, &error))
        http_respond(response, 502, error.text);
    else if (capture.status)
        http_respond(response, capture.status == EXIT_UNANSWERED ? 400 : 502,
                     buffer_text(&capture.messages));
    else
        buffer_append(&response->body, capture.output.bytes, capture.output.size);
    capture_fini(&capture);
    buffer_fini(&option);
}

static void answer_question(struct viewer *viewer, const char *query,
                            struct http_response *response)
{
    struct ticket ticket = {viewer, text_number_after(query, "ticket=")};
    struct error error;
    response->type = "application/gzip";
    sem_wait(&viewer->readers);
    if (run_is_remote(viewer->runs.paths[AFTER]))
        ask_coordinator(viewer, query, response);
    else if (!answer_write(&viewer->runs, query,
                           (struct progress){&ticket, .should_end = should_give_up},
                           &response->body, &error))
        http_respond(response, 400, error.text);
    sem_post(&viewer->readers);
}

static void answer(void *context, struct http_request request, struct http_response *response)
{
    struct viewer *viewer = context;
    size_t size = strlen(viewer->path);
    const char *page =
        strlen(request.uri) >= size && sodium_memcmp(request.uri, viewer->path, size) == 0
            ? request.uri + size
            : NULL;
    if (!is_for_loopback(request.host)) {
        http_respond(response, 403, "this server answers only as localhost");
    } else if (!page) {
        http_respond(response, 403, "open the whole address that 'profctl view' printed");
    } else if (text_starts_with(page, "data?")) {
        answer_question(viewer, page + strlen("data?"), response);
    } else if (text_starts_with(page, "abandon?")) {
        viewer->abandoned = text_number_after(page, "ticket=");
        http_respond(response, 200, "abandoned");
    } else if (!*page || *page == '?') {
        FILE *stream = buffer_open_stream(&response->body);
        html_write_served(viewer->runs.paths[BEFORE] != viewer->runs.paths[AFTER], stream);
        fclose(stream);
        response->type = "text/html; charset=utf-8";
    } else {
        http_respond(response, 404, "there is no such page");
    }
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
        buffer_format(&input, "\n%s", path ? path : viewer->runs.paths[side]);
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
    bool is_listening =
        http_server_create("127.0.0.1", &port, answer, viewer, &viewer->server, error);
    snprintf(viewer->url, sizeof viewer->url, "http://127.0.0.1:%d%s", port, viewer->path);
    return is_listening;
}

void viewer_destroy(struct viewer *viewer)
{
    viewer->is_closing = true;
    http_server_destroy(viewer->server);
    nng_fini(); // waits for its threads
    sem_destroy(&viewer->readers);
    free(viewer);
}

const char *viewer_url(const struct viewer *viewer)
{
    return viewer->url;
}

bool run_is_remote(const char *run)
{
    return text_starts_with(run, "tcp://") || text_starts_with(run, "tls+tcp://") ||
           text_starts_with(run, "ipc://");
}
