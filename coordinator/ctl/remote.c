#include "ctl/remote.h"

#include "common/log.h"
#include "common/text.h"
#include "link/loop.h"
#include "wire/message.h"

#define CONNECT_MS 4000
#define SILENCE_MS 10000

struct remote {
    uv_loop_t loop;
    uv_timer_t timer;
    struct client *client;
    struct url where;

    bool is_connected, has_failed;
    enum ending ending; // if it has failed
    struct error failure, progress;
    struct arena arena;
    const Wire__Answer *answer;
    cJSON *printed; // the findings that came ahead of a stop's answer; or null
};

static void fail(struct remote *remote, const struct error *cause)
{
    if (!remote->has_failed)
        remote->failure = *cause;
    remote->has_failed = true;
    uv_stop(&remote->loop);
}

static void on_ended(void *context, enum ending ending, const struct error *cause)
{
    struct remote *remote = context;
    struct error line = *cause;
    remote->ending = ending;
    if (ending_is_unanswered(ending))
        error_format(&line, "cannot reach a coordinator at %s: %s; check --coordinator",
                     remote->where.text, cause->text);
    fail(remote, &line);
}

static void on_silence(uv_timer_t *timer)
{
    struct remote *remote = timer->data;
    struct error line;
    if (remote->is_connected)
        error_format(&line, "the coordinator at %s does not answer", remote->where.text);
    else
        error_format(&line,
                     "cannot reach a coordinator at %s: no answer in %d s; check --coordinator and "
                     "the firewall",
                     remote->where.text, CONNECT_MS / 1000);
    fail(remote, &line);
}

static void on_connected(void *context)
{
    struct remote *remote = context;
    remote->is_connected = true;
    uv_stop(&remote->loop);
}

static void on_replied(void *context, const Wire__Reply *reply)
{
    struct remote *remote = context;
    struct error line;
    if (reply->body_case == WIRE__REPLY__BODY_REFUSAL) {
        error_format(&line, "%s", reply->refusal);
        fail(remote, &line);
    } else if (reply->body_case == WIRE__REPLY__BODY_ANSWER && reply->answer->working) {
        if (reply->answer->summary.len && !remote->printed &&
            answer_summary(reply->answer, &remote->printed, &line))
            summary_print_findings(remote->printed);
        error_format(&line, "%s", reply->answer->progress);
        if (*line.text && !text_equal(line.text, remote->progress.text))
            log_line("%s", line.text);
        remote->progress = line;
        uv_timer_start(&remote->timer, on_silence, SILENCE_MS, 0);
    } else if (reply->body_case == WIRE__REPLY__BODY_ANSWER) {
        remote->answer = message_copy(&reply->answer->base, &remote->arena);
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

struct remote *remote_create(void)
{
    struct remote *remote = NEW(struct remote);
    uv_loop_init(&remote->loop);
    uv_timer_init(&remote->loop, &remote->timer);
    remote->timer.data = remote;
    return remote;
}

bool remote_find(const struct remote_flags *flags, struct endpoint *endpoint, struct error *error)
{
    *endpoint = (struct endpoint){.tls = flags->tls};
    return endpoint_parse(flags->coordinator ? flags->coordinator : "localhost", false, endpoint,
                          error);
}

bool remote_connect(struct remote *remote, const struct endpoint *endpoint,
                    const struct token *token, enum ending *ending, struct error *error)
{
    remote->where = address_display(&endpoint->address);
    remote->ending = *ending = ENDING_UNREACHABLE;
    struct client_events events = {remote, on_connected, on_replied, on_ended};
    if (!client_create(&remote->loop, endpoint, token, events, &remote->client, error))
        return false;
    wait_for_event(remote, CONNECT_MS);
    *ending = remote->ending;
    *error = remote->failure;
    return !remote->has_failed;
}

int remote_open(const struct remote_flags *flags, struct remote **remote)
{
    struct endpoint endpoint;
    struct token token;
    struct error error, token_error;
    enum ending ending;
    *remote = remote_create();
    if (!remote_find(flags, &endpoint, &error))
        return log_failure(&error, EXIT_USAGE);
    enum token_search search = token_find(flags->token_file, &token, &token_error);
    if (search == TOKEN_INVALID)
        return log_failure(&token_error, EXIT_USAGE);
    if (search == TOKEN_ABSENT)
        token_generate(&token); // That nobody is there matters more, so dial all the same.
    if (remote_connect(*remote, &endpoint, &token, &ending, &error))
        return EXIT_DONE;
    bool lacks_token = search == TOKEN_ABSENT && !ending_is_unanswered(ending);
    return log_failure(lacks_token ? &token_error : &error, EXIT_FAILED);
}

void remote_close(struct remote *remote)
{
    client_destroy(remote->client);
    loop_finish(&remote->loop);
    cJSON_Delete(remote->printed);
    arena_fini(&remote->arena);
    free(remote);
}

Wire__Command remote_command(Wire__Verb verb, const text_list *nodes, const integer_list *pids,
                             struct arena *arena)
{
    Wire__Command command = WIRE__COMMAND__INIT;
    command.verb = verb;
    command.nodes = (char **)nodes->items;
    command.n_nodes = nodes->count;
    command.pids = pids->count ? ARENA_NEW(arena, uint32_t, pids->count) : NULL;
    for (; command.n_pids < pids->count; command.n_pids++)
        command.pids[command.n_pids] = pids->items[command.n_pids];
    return command;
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

bool remote_has_printed_findings(const struct remote *remote, const cJSON *summary)
{
    return cJSON_Compare(json_field(remote->printed, "findings"), json_field(summary, "findings"),
                         true);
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

void answer_add_unconfirmed(const Wire__Answer *answer, cJSON *object)
{
    cJSON *names = cJSON_AddArrayToObject(object, "unconfirmed");
    for (size_t i = 0; i < answer->n_unconfirmed; i++)
        cJSON_AddItemToArray(names, cJSON_CreateString(answer->unconfirmed[i]));
}

int remote_gather(const struct remote_flags *flags, Wire__Command *command, cJSON **answers)
{
    struct remote *remote;
    const Wire__Answer *answer;
    struct error error;
    int status = remote_open(flags, &remote);
    if (status == EXIT_DONE &&
        !(remote_ask(remote, command, &answer, &error) && answer_summary(answer, answers, &error)))
        status = log_failure(&error, EXIT_FAILED);
    else if (status == EXIT_DONE)
        answer_add_unconfirmed(answer, *answers);
    remote_close(remote);
    return status;
}
