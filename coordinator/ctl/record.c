// A coordinator in this process, and an agent as its child, on a socket that has no port or file.
#include "ctl/commands.h"

#include "common/file.h"
#include "common/job.h"
#include "common/launch.h"
#include "common/log.h"
#include "ctl/ranking.h"
#include "link/loop.h"
#include "rules/rulebook.h"
#include "service/service.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#define TOP_FUNCTIONS 10

struct session {
    struct service_settings settings;
    integer_list pids;
    text_list rule_files, own;
    struct job job; // with no argv if there is none

    uv_loop_t loop;
    uv_signal_t signals[2], child_signal;
    struct service *service;
    pid_t agent; // while it runs
    bool has_agent_failed, is_concluded;
};

static void on_child(uv_signal_t *handle, int number)
{
    (void)number;
    struct session *session = handle->data;
    int status;
    if (!session->agent || waitpid(session->agent, &status, WNOHANG) <= 0)
        return;
    session->agent = 0;
    // Our own signal can find it just exiting, with its handlers gone.
    bool has_obeyed = session->is_concluded && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM;
    session->has_agent_failed = !has_obeyed && !launch_check_end("profagent", status);
    if (session->is_concluded)
        uv_stop(&session->loop);
    else if (!service_is_stopping(session->service))
        service_stop(session->service);
}

// A command decides for itself what a signal means, and the recording ends when it does.
static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    struct session *session = handle->data;
    if (!(session->job.argv && session->agent) && !session->is_concluded)
        service_stop(session->service);
}

static void list_arguments(const struct session *session, const char *program, int token_fd,
                           struct arena *arena, text_list *words)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/%d/fd/%d", getpid(), token_fd);
    const char *const fixed[] = {
        program,
        "--once",
        "--quiet",
        "--token-file",
        arena_text(arena, text),
        "--coordinator",
        arena_text(arena, address_url(&session->settings.endpoint.address).text),
    };
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        array_push(words, fixed[i]);
    array_each(pid, &session->pids) {
        snprintf(text, sizeof text, "--pid=%" PRId64, *pid);
        array_push(words, arena_text(arena, text));
    }
    array_each(file, &session->rule_files)
        array_push(words, arena_format(arena, "--rules=%s", *file));
    array_each(package, &session->own)
        array_push(words, arena_format(arena, "--own=%s", *package));
    if (session->job.argv) {
        array_push(words, arena_format(arena, "--supervisor-fd=%d", session->job.supervisor_fd));
        array_push(words, "--");
    }
    for (char **word = session->job.argv; word && *word; word++)
        array_push(words, *word);
    array_push(words, NULL);
}

static bool start_agent(struct session *session, int token_fd, struct error *error)
{
    char program[PATH_MAX];
    path_beside_program("profagent", program);
    if (access(program, X_OK) != 0)
        return FAIL(error, "cannot run %s: %m; install it beside profctl", program);
    struct arena arena = {0};
    text_list words = {0};
    list_arguments(session, program, token_fd, &arena, &words);
    loop_catch_children(&session->loop, &session->child_signal, on_child, session);
    session->agent = launch_child((char **)words.items, session->job.supervisor_fd);
    bool has_started = session->agent > 0 || FAIL(error, "cannot run %s: %m", program);
    array_fini(&words);
    arena_fini(&arena);
    if (session->job.argv) {
        close(session->job.supervisor_fd);
        launch_detach(NO_DESCRIPTOR);
    }
    return has_started;
}

static void print_top_functions(struct recording *recording)
{
    struct profile profile;
    struct ranking ranking = {0};
    struct error error;
    bool is_open = profile_init(&profile, recording, SELECT_EVERYTHING, &error);
    if (is_open)
        ranking_init(&ranking, &profile, (struct ranking_options){.by = RANK_FUNCTION});
    if (!is_open || !profile_check(&profile, &error)) {
        log_line("%s", error.text);
    } else if (ranking.rows.count) {
        putc('\n', stderr);
        ranking_print(&ranking, TOP_FUNCTIONS, stderr);
        putc('\n', stderr);
    }
    ranking_fini(&ranking);
    profile_fini(&profile);
}

// Standard output is the command's, so all of this goes to standard error.
static int conclude(struct session *session)
{
    struct error error;
    const cJSON *summary = service_outcome(session->service, &error);
    session->is_concluded = true;
    if (!summary)
        return log_failure(&error, EXIT_FAILED);
    print_top_functions(service_recording(session->service));
    int status = summary_conclude(summary);
    log_line("%s", json_text(summary, "timeline"));
    return json_number(summary, "samples") > 0 ? status : EXIT_FAILED;
}

static int serve(struct session *session)
{
    loop_catch_interrupts(&session->loop, session->signals, on_signal, session);
    uv_run(&session->loop, UV_RUN_DEFAULT);
    int status = conclude(session);
    service_destroy(session->service);
    session->service = NULL;

    // After --duration, a command goes on to its own end.
    if (session->agent && !session->job.argv)
        kill(session->agent, SIGTERM);
    if (session->agent)
        uv_run(&session->loop, UV_RUN_DEFAULT);
    return status == EXIT_DONE && session->has_agent_failed ? EXIT_INCOMPLETE : status;
}

static bool check_pids(const integer_list *pids, struct error *error)
{
    array_each(pid, pids)
        if (getpgid((pid_t)*pid) < 0)
            return FAIL(error, "there is no process %" PRId64 "; check --pid", *pid);
    return true;
}

static int record(struct session *session)
{
    struct service_settings *settings = &session->settings;
    struct error error;
    if (session->job.argv && !job_supervise(&session->job, &error))
        return log_failure(&error, EXIT_FAILED);
    struct token name;
    token_generate(&name);
    token_generate(&settings->token);
    struct address *address = &settings->endpoint.address;
    *address = (struct address){.scheme = "abstract", .port = -1};
    snprintf(address->host, sizeof address->host, "profcoord-%.16s", name.text);

    // The Python package waits for this line's first word.
    if (!session->job.argv)
        settings->greeting =
            settings->flags.duration_ns ? "recording" : "recording; press Ctrl-C to stop";

    // The agent reads the token through /proc, so the command inherits neither it nor a variable.
    int token_fd = file_create_in_memory("token");
    uv_loop_init(&session->loop);
    bool started =
        (dprintf(token_fd, "%s\n", settings->token.text) > 0 ||
         FAIL(&error, "cannot keep a token in memory: %m")) &&
        check_pids(&session->pids, &error) &&
        service_create(&session->loop, &system_clock, settings, &session->service, &error) &&
        start_agent(session, token_fd, &error);
    int status = started ? serve(session) : log_failure(&error, EXIT_FAILED);
    service_destroy(session->service);
    loop_finish(&session->loop);
    close(token_fd);
    return status;
}

// The agent would refuse them too, but only once the run had begun.
static bool check_rules(const struct session *session, struct error *error)
{
    struct rulebook rules;
    rulebook_init(&rules);
    bool is_sound = rulebook_add_users(&rules, &session->rule_files, &session->own, error);
    rulebook_fini(&rules);
    return is_sound;
}

int command_record(char **argv)
{
    struct session session = {
        .settings = {.flags = RUN_FLAGS_INIT, .has_own_agent = true, .has_one_job = true},
        .job.supervisor_fd = NO_DESCRIPTOR};
    const struct option_spec options[] = {
        {"pid", .value_name = "PID", .integers = &session.pids, .min = 1, .max = INT32_MAX,
         .help = "profile this running process and its descendants; repeatable",
         .never_from_environment = true},
        RULES_OPTION(&session.rule_files),
        OWN_OPTION(&session.own),
        SAMPLING_OPTIONS(&session.settings.flags),
        {0},
    };
    const struct command_spec command = {
        .name = "profctl record",
        .usage = "[OPTION]... (--pid PID... | -- COMMAND...)",
        .about = "Profiles a command, or running processes, and their children on this machine.\n"
                 "Needs no coordinator, token or port. Exits as the command does.",
        .options = options,
        .trailing = &session.job.argv,
    };
    int status;
    struct error error = {"give either --pid or -- COMMAND"};
    struct run_settings checked = run_settings_default();
    if (options_parse(&command, argv, &status))
        status = !session.pids.count != !session.job.argv &&
                         run_flags_apply(&session.settings.flags, &checked, &error) &&
                         check_rules(&session, &error)
                     ? record(&session)
                     : options_complain(&command, error.text);
    array_fini(&session.settings.flags.labels);
    array_fini(&session.pids);
    array_fini(&session.rule_files);
    array_fini(&session.own);
    return status;
}
