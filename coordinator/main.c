#include "common/log.h"
#include "common/signals.h"
#include "proto/loop.h"
#include "service/service.h"

#include <sched.h>
#include <string.h>

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    service_stop(handle->data);
}

static void print_welcome(const struct service *service, const struct service_settings *settings)
{
    struct machine machine;
    machine_identify(&machine);
    struct address reachable = settings->endpoint.address;
    if (!*reachable.host || !reachable.host[strspn(reachable.host, "0.:")])
        snprintf(reachable.host, sizeof reachable.host, "%s", machine.host);
    struct url address = address_display(&reachable);

    log_line("%s %s at %.5g Hz, listening on %s",
             service_has_resumed(service) ? "resuming" : "recording to",
             recording_folder(service_recording(service)),
             1 / seconds_from_ns(service_run(service)->settings.period_ns),
             address_display(&settings->endpoint.address).text);
    fprintf(stderr,
            "\n  To join a node, set PROFCOORD_TOKEN there to what 'profctl token' prints here, "
            "and run\n"
            "      deploy/bootstrap.sh %s     (or: profagent --coordinator %s)\n"
            "  To finish, press Ctrl-C or run\n"
            "      profctl stop --coordinator %s\n\n",
            address.text, address.text, address.text);
}

static int serve(uv_loop_t *loop, struct service *service, uv_signal_t signals[2])
{
    loop_catch_interrupts(loop, signals, on_signal, service);
    uv_run(loop, UV_RUN_DEFAULT);

    struct error error;
    const cJSON *summary = service_outcome(service, &error);
    if (!summary)
        return log_failure(&error, EXIT_FAILED);
    int status = summary_conclude(summary);
    puts(json_text(summary, "timeline"));
    return status;
}

static int run(struct service_settings *settings)
{
    uv_loop_t loop;
    uv_signal_t signals[2];
    struct service *service;
    struct error error;
    raise_file_limit();
    // A message passes through three threads. Where each preempts the last, the switches cost more
    // than all the rest.
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    uv_loop_init(&loop);
    int status = EXIT_FAILED;
    if (service_create(&loop, &system_clock, settings, &service, &error)) {
        print_welcome(service, settings);
        status = serve(&loop, service, signals);
    } else {
        log_line("%s", error.text);
    }
    service_destroy(service);
    loop_finish(&loop);
    return status;
}

static int check_and_run(const struct command_spec *command, const char *listen,
                         const char *token_file, struct service_settings *settings)
{
    struct error error;
    struct run_settings checked = run_settings_default();
    if (!endpoint_parse(listen, true, &settings->endpoint, &error) ||
        !run_flags_apply(&settings->flags, &checked, &error))
        return options_complain(command, error.text);
    enum token_search search = token_find_or_create(token_file, &settings->token, &error);
    if (search != TOKEN_FOUND)
        return log_failure(&error, search == TOKEN_INVALID ? EXIT_USAGE : EXIT_FAILED);
    return run(settings);
}

int main(int argc, char **argv)
{
    (void)argc;
    signals_reset();
    const char *listen = "*", *token_file = NULL;
    struct service_settings settings = {.flags = RUN_FLAGS_INIT};
    struct run_flags *flags = &settings.flags;
    const struct option_spec options[] = {
        {"nodes", .value_name = "N", .integer = &flags->nodes, .max = MAX_QUOTA,
         .help = "sample up to N worker nodes; head nodes do not count"},
        {"sample-gpu", .value_name = "N", .integer = &flags->gpu_nodes, .max = MAX_QUOTA,
         .help = "N of them GPU nodes; alone, a limit on GPU nodes only"},
        {"lend-after", .value_name = "T", .duration_ns = &flags->lend_after_ns,
         .help = "lend empty places to the other kind after T (default 60s)"},
        {"rotate", .value_name = "T", .duration_ns = &flags->rotate_ns,
         .help = "after T, a sampled node gives its place to one that stands by"},
        SAMPLING_OPTIONS(flags),
        {"paused", .flag = &flags->is_paused, .help = "sample nothing until 'profctl resume'"},
        {"stop-timeout", .value_name = "T", .duration_ns = &flags->stop_timeout_ns, .min = 1,
         .help = "wait this long for the nodes' last batches (default 10s)"},
        {"listen", .value_name = "ADDR", .text = &listen,
         .help = "host:port to listen on (default: every interface, port 7763)"},
        TOKEN_FILE_OPTION(&token_file),
        TLS_OPTIONS(&settings.endpoint.tls,
                    "admit only callers with a certificate that this signs"),
        {0},
    };
    const struct command_spec command = {
        .name = "profcoord",
        .usage = "[OPTION]...",
        .about =
            "Chooses the nodes to sample, and merges what their agents send into one recording.\n"
            "With --out on an unfinished run, resumes it.",
        .options = options,
    };
    int status;
    if (options_parse(&command, argv, &status))
        status = check_and_run(&command, listen, token_file, &settings);
    array_fini(&flags->labels);
    return status;
}
