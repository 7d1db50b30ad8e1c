#include "ctl/remote.h"

#include "common/log.h"
#include "proto/loop.h"
#include "proto/message.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define CONNECT_SECONDS 4
#define SILENCE_MS 10000

struct remote {
    uv_loop_t loop;
    uv_timer_t timer;
    struct client *client;
    struct url where;

    bool has_failed;
    struct error failure;
    struct arena arena;
    const Wire__Answer *answer;
};

// Read by a signal handler, which has no context.
static char dial_complaint[512];

static void give_up_dialing(int number)
{
    (void)number;
    ssize_t written = write(STDERR_FILENO, dial_complaint, strlen(dial_complaint));
    (void)written;
    _exit(EXIT_FAILED);
}

static void fail(struct remote *remote, const char *before, const char *after)
{
    if (!remote->has_failed)
        error_format(&remote->failure, "%s%s%s", before, *after ? remote->where.text : "", after);
    remote->has_failed = true;
    uv_stop(&remote->loop);
}

static void on_silence(uv_timer_t *timer)
{
    fail(timer->data, "the coordinator at ", " does not answer");
}

static void on_connected(void *context)
{
    uv_stop(&((struct remote *)context)->loop);
}

static void on_denied(void *context, const struct error *cause)
{
    fail(context, cause->text, "");
}

static void on_disconnected(void *context)
{
    fail(context, "the coordinator at ", " hung up");
}

static void on_replied(void *context, const Wire__Reply *reply)
{
    struct remote *remote = context;
    if (reply->body_case == WIRE__REPLY__BODY_REFUSAL) {
        fail(remote, reply->refusal, "");
    } else if (reply->body_case == WIRE__REPLY__BODY_ANSWER && reply->answer->working) {
        uv_timer_start(&remote->timer, on_silence, SILENCE_MS, 0);
    } else if (reply->body_case == WIRE__REPLY__BODY_ANSWER) {
        struct buffer copy = {0};
        message_pack(&reply->answer->base, &copy);
        remote->answer =
            message_unpack(&wire__answer__descriptor, copy.bytes, copy.size, &remote->arena);
        buffer_fini(&copy);
        uv_stop(&remote->loop);
    }
}

static void wait_for_event(struct remote *remote, uint64_t patience_ms)
{
    uv_update_time(&remote->loop);
    uv_timer_start(&remote->timer, on_silence, patience_ms, 0);
    if (!remote->has_failed)
        uv_run(&remote->loop, UV_RUN_DEFAULT);
}

int remote_open(const struct remote_flags *flags, struct remote **opened)
{
    struct remote *remote = *opened = NEW(struct remote);
    uv_loop_init(&remote->loop);
    uv_timer_init(&remote->loop, &remote->timer);
    remote->timer.data = remote;

    struct address address;
    struct token token;
    struct error error;
    if (!address_parse(flags->coordinator ? flags->coordinator : "localhost", &address, &error))
        return log_failure(&error, EXIT_USAGE);
    struct error token_error;
    enum token_search search = token_find(flags->token_file, &token, &token_error);
    if (search == TOKEN_INVALID)
        return log_failure(&token_error, EXIT_USAGE);
    if (search == TOKEN_ABSENT)
        token_generate(&token); // That nobody is there matters more, so dial all the same.

    // Only a blocking dial says why it failed, and that has no timeout of its own.
    remote->where = address_display(&address);
    snprintf(dial_complaint, sizeof dial_complaint,
             "%s: cannot reach a coordinator at %s: no answer in %d s; check --coordinator and the "
             "firewall\n",
             program_invocation_short_name, remote->where.text, CONNECT_SECONDS);
    signal(SIGALRM, give_up_dialing);
    alarm(CONNECT_SECONDS);
    struct client_events events = {remote, on_connected, on_replied, on_denied, on_disconnected};
    bool dialed =
        client_create(&remote->loop, &address, &token, false, events, &remote->client, &error);
    alarm(0);
    if (!dialed)
        return log_failure(&error, EXIT_FAILED);
    if (search == TOKEN_ABSENT)
        return log_failure(&token_error, EXIT_FAILED);
    wait_for_event(remote, SILENCE_MS);
    return remote->has_failed ? log_failure(&remote->failure, EXIT_FAILED) : EXIT_DONE;
}

void remote_close(struct remote *remote)
{
    client_destroy(remote->client);
    loop_finish(&remote->loop);
    arena_fini(&remote->arena);
    free(remote);
}

bool remote_ask(struct remote *remote, Wire__Command *command, const Wire__Answer **answer,
                struct error *error)
{
    arena_fini(&remote->arena);
    remote->answer = NULL;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.body_case = WIRE__REQUEST__BODY_COMMAND;
    request.command = command;
    client_send(remote->client, &request);
    wait_for_event(remote, SILENCE_MS);
    *error = remote->failure;
    return (*answer = remote->answer);
}

bool answer_summary(const Wire__Answer *answer, cJSON **summary, struct error *error)
{
    struct buffer text = {0};
    *summary = expand_bytes(answer->summary.data, answer->summary.len, &text)
                   ? cJSON_Parse(buffer_text(&text))
                   : NULL;
    buffer_fini(&text);
    return *summary || FAIL(error, "the coordinator's answer is damaged");
}
