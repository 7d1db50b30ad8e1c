#include "service/readings.h"

#include "common/array.h"
#include "common/capture.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "wire/message.h"

#include <string.h>
#include <unistd.h>

#define MAX_RUNNING 3
#define MAX_WAITING 64
#define MAX_ARGUMENTS 4096
#define MAX_READING_NS (10 * MINUTE)
#define REASSURANCE_NS SECOND

struct reading {
    struct readings *readings;
    connection_id connection;
    struct arena arena;
    const char **argv;
    bool has_begun;

    // A worker's, once it has begun.
    uv_work_t work;
    struct capture capture;
    struct buffer compressed;
    bool is_done;
    struct error failure;
};

struct readings {
    uv_loop_t *loop;
    struct server *server;
    const char *folder;
    ARRAY(struct reading *) all; // in order of coming
    int64_t next_reassurance_ns;
};

static bool is_among(const char *name, size_t size, const char *const *names)
{
    for (; *names; names++)
        if (strlen(*names) == size && memcmp(name, *names, size) == 0)
            return true;
    return false;
}

bool reading_takes_command(const char *name)
{
    static const char *const names[] = {"jobs",   "report", "steps",  "heap", "diff",
                                        "export", "rows",   "answer", NULL};
    return is_among(name, strlen(name), names);
}

enum reading_option reading_takes_option(const char *option)
{
    static const char *const flags[] = {"json", "quick", "plumbing", "full", NULL};
    static const char *const selectors[] = {"node", "pid",  "label", "job", "rank",
                                            "task", "from", "to",    NULL};
    static const char *const others[] = {"where",  "own",        "state", "by",        "top",
                                         "metric", "at",         "per",   "fail-over", "format",
                                         "group",  "resolution", "of",    "question",  NULL};
    if (!text_starts_with(option, "--"))
        return READING_REFUSES;
    const char *name = option + 2;
    size_t size = strcspn(name, "="),
           side = text_starts_with(name, "a-") || text_starts_with(name, "b-") ? 2 : 0;
    return is_among(name, size, flags) ? READING_TAKES_FLAG
           : is_among(name + side, size - side, selectors) || is_among(name, size, others)
               ? READING_TAKES_VALUE
               : READING_REFUSES;
}

struct readings *readings_create(uv_loop_t *loop, struct server *server, const char *folder)
{
    struct readings *readings = NEW(struct readings);
    *readings = (struct readings){loop, server, .folder = folder};
    return readings;
}

static void dismiss(struct reading *reading)
{
    struct readings *readings = reading->readings;
    size_t kept = 0;
    array_each(other, &readings->all)
        if (*other != reading)
            readings->all.items[kept++] = *other;
    readings->all.count = kept;
    capture_fini(&reading->capture);
    buffer_fini(&reading->compressed);
    arena_fini(&reading->arena);
    free(reading);
}

void readings_destroy(struct readings *readings)
{
    if (readings)
        array_fini(&readings->all);
    free(readings);
}

static void send_answer(const struct reading *reading, Wire__Answer *answer)
{
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.body_case = WIRE__REPLY__BODY_ANSWER;
    reply.answer = answer;
    server_reply(reading->readings->server, reading->connection, &reply);
}

// Our own settings in the environment would be taken for the reader's.
static void read_run(uv_work_t *work)
{
    struct reading *reading = work->data;
    ARRAY(char *) environment = {0};
    for (char **entry = environ; *entry; entry++)
        if (!text_starts_with(*entry, "PROFCOORD_"))
            array_push(&environment, *entry);
    array_push(&environment, NULL);
    reading->is_done =
        capture_run(&reading->capture, reading->argv, environment.items, &reading->failure);
    array_fini(&environment);
    if (reading->is_done)
        compress_bytes(buffer_text(&reading->capture.output), reading->capture.output.size,
                       &reading->compressed);
    if (reading->compressed.size > MAX_MESSAGE_SIZE - MIB)
        reading->is_done = FAIL(&reading->failure, "its answer is too large");
}

static void on_read(uv_work_t *work, int status)
{
    (void)status;
    struct reading *reading = work->data;
    Wire__Answer answer = WIRE__ANSWER__INIT;
    answer.output = (ProtobufCBinaryData){reading->compressed.size, reading->compressed.bytes};
    answer.messages = (char *)buffer_text(&reading->capture.messages);
    answer.exit_status = reading->capture.status;
    error_format(&reading->failure,
                 "the coordinator gave that up: %s; select less, or run it on that machine",
                 reading->failure.text);
    if (reading->is_done)
        send_answer(reading, &answer);
    else
        server_refuse(reading->readings->server, reading->connection, reading->failure.text);
    struct readings *readings = reading->readings;
    dismiss(reading);
    readings_attend(readings, 0);
}

static bool check_command(const Wire__Command *command, struct error *error)
{
    if (!command->n_arguments || command->n_arguments > MAX_ARGUMENTS ||
        !reading_takes_command(command->arguments[0]))
        return FAIL(error, "that command cannot be run from another machine");
    for (size_t i = 1; i < command->n_arguments; i++) {
        const char *option = command->arguments[i];
        if (reading_takes_option(option) !=
            (strchr(option, '=') ? READING_TAKES_VALUE : READING_TAKES_FLAG))
            return FAIL(error, "'%.100s' cannot be given from another machine", option);
    }
    return true;
}

void readings_begin(struct readings *readings, connection_id connection,
                    const Wire__Command *command)
{
    struct error error = {"too many readers are waiting; try again soon"};
    if (readings->all.count == MAX_WAITING || !check_command(command, &error)) {
        server_refuse(readings->server, connection, error.text);
        return;
    }
    struct reading *reading = NEW(struct reading);
    *reading = (struct reading){readings, connection, .work.data = reading,
                                .capture = {MAX_READING_SIZE, .max_ns = MAX_READING_NS}};
    char program[PATH_MAX];
    path_beside_program("profctl", program);
    const char **argv = reading->argv =
        ARENA_NEW(&reading->arena, const char *, command->n_arguments + 3);
    *argv++ = arena_text(&reading->arena, program);
    for (size_t i = 0; i < command->n_arguments; i++)
        *argv++ = arena_text(&reading->arena, command->arguments[i]);
    *argv++ = readings->folder;
    *argv = NULL;
    array_push(&readings->all, reading);
    readings_attend(readings, 0);
}

void readings_attend(struct readings *readings, int64_t now_ns)
{
    Wire__Answer working = WIRE__ANSWER__INIT;
    working.working = true;
    for (size_t i = 0; i < readings->all.count; i++) {
        struct reading *reading = readings->all.items[i];
        if (i < MAX_RUNNING && !reading->has_begun) {
            reading->has_begun = true;
            uv_queue_work(readings->loop, &reading->work, read_run, on_read);
        }
        if (now_ns > readings->next_reassurance_ns)
            send_answer(reading, &working);
    }
    if (now_ns > readings->next_reassurance_ns)
        readings->next_reassurance_ns = now_ns + REASSURANCE_NS;
}

static void cancel(struct reading *reading)
{
    reading->capture.is_cancelled = true;
    if (!reading->has_begun)
        dismiss(reading);
}

void readings_forget_caller(struct readings *readings, connection_id connection)
{
    for (size_t i = readings->all.count; i-- > 0;)
        if (readings->all.items[i]->connection == connection)
            cancel(readings->all.items[i]);
}

bool readings_halt(struct readings *readings)
{
    for (size_t i = readings->all.count; i-- > 0;)
        cancel(readings->all.items[i]);
    return !readings->all.count;
}
