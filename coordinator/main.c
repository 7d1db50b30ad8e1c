#include "common/job.h"
#include "common/launch.h"
#include "common/log.h"
#include "link/loop.h"
#include "service/service.h"

#include <sched.h>
#include <string.h>

struct coordinator {
    struct service_settings settings;
    struct job job; // with no argv if there is none
    uv_loop_t loop;
    uv_signal_t signals[2], child_signal;
    struct service *service;
};

// With a command, the run ends when that does.
static void on_signal(uv_signal_t *handle, int number)
{
    struct coordinator *coordinator = handle->data;
    if (number == SIGCHLD)
        job_reap(&coordinator->job);
    if (service_run(coordinator->service)->is_continuous &&
        !service_is_stopping(coordinator->service))
        service_suspend(coordinator->service);
    else if (!coordinator->job.pid &&
             (number != SIGCHLD || !service_is_stopping(coordinator->service)))
        service_stop(coordinator->service);
}

static struct url reachable_address(const struct service_settings *settings)
{
    struct machine machine;
    machine_identify(&machine);
    struct address reachable = settings->endpoint.address;
    if (!*reachable.host || !reachable.host[strspn(reachable.host, "0.:")])
        snprintf(reachable.host, sizeof reachable.host, "%s", machine.host);
    return address_display(&reachable);
}

static void print_welcome(const struct service *service, const struct service_settings *settings)
{
    struct url address = reachable_address(settings);
    log_line("%s %s at %.5g Hz, listening on %s",
             service_has_resumed(service) ? "resuming" : "recording to",
             recording_folder(service_recording(service)),
             1 / seconds_from_ns(service_run(service)->settings.period_ns),
             address_display(&settings->endpoint.address).text);
    fprintf(stderr,
            "\n  To join a node, set PROFCOORD_TOKEN there to what 'profctl token' prints here, "
            "and run\n"
            "      deploy/bootstrap.sh %s     (or: profagent --coordinator %s)\n"
            "  %s %s\n\n",
            address.text, address.text,
            service_run(service)->is_continuous
                ? "To see the jobs, run\n      profctl jobs"
                : "To finish, press Ctrl-C or run\n      profctl stop --coordinator",
            service_run(service)->is_continuous ? recording_folder(service_recording(service))
                                                : address.text);
}

static void start_job(struct coordinator *coordinator)
{
    struct url address = reachable_address(&coordinator->settings);
    log_line("recording; from here, 'profctl top --coordinator %s' shows the job", address.text);
    setenv("PROFCOORD_COORDINATOR", address.text, true);
    loop_catch_children(&coordinator->loop, &coordinator->child_signal, on_signal, coordinator);
    job_start(&coordinator->job);
}

static int conclude(const struct coordinator *coordinator)
{
    struct error error;
    if (service_is_suspended(coordinator->service)) {
        log_line("all that was acknowledged is stored; the same command goes on from here");
        return EXIT_DONE;
    }
    const cJSON *summary = service_outcome(coordinator->service, &error);
    if (!summary)
        return log_failure(&error, EXIT_FAILED);
    int status = summary_conclude(summary);
    if (coordinator->job.argv) // which has standard output
        log_line("%s", json_text(summary, "timeline"));
    else
        puts(json_text(summary, "timeline"));
    return status;
}

static int serve(struct coordinator *coordinator)
{
    loop_catch_interrupts(&coordinator->loop, coordinator->signals, on_signal, coordinator);
    if (coordinator->job.argv)
        start_job(coordinator);
    else
        print_welcome(coordinator->service, &coordinator->settings);
    if (job_has_ended(&coordinator->job)) // it could not be started
        service_stop(coordinator->service);
    uv_run(&coordinator->loop, UV_RUN_DEFAULT);
    return conclude(coordinator);
}

static int run(struct coordinator *coordinator)
{
    struct error error;
    raise_file_limit();
    // A message passes through three threads. Where each preempts the last, the switches cost more
    // than all the rest.
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    uv_loop_init(&coordinator->loop);
    int status = service_create(&coordinator->loop, &system_clock, &coordinator->settings,
                                &coordinator->service, &error)
                     ? serve(coordinator)
                     : log_failure(&error, EXIT_FAILED);
    service_destroy(coordinator->service);
    loop_finish(&coordinator->loop);
    return status;
}

static int check_and_run(const struct command_spec *command, const char *listen,
                         const char *token_file, struct coordinator *coordinator)
{
    struct service_settings *settings = &coordinator->settings;
    struct error error;
    if (coordinator->job.argv && settings->flags.is_continuous)
        return options_complain(command,
                                "a service outlasts any COMMAND, so --continuous takes none");
    // Reviews, readers and pushing must leave a thread for making windows.
    if (!coordinator->job.argv)
        setenv("UV_THREADPOOL_SIZE", "10", true);
    if (coordinator->job.argv && !job_supervise(&coordinator->job, &error))
        return log_failure(&error, EXIT_FAILED);
    settings->has_one_job = coordinator->job.argv;
    struct run_settings checked = run_settings_default();
    if (!endpoint_parse(listen, true, &settings->endpoint, &error) ||
        !run_flags_apply(&settings->flags, &checked, &error))
        return options_complain(command, error.text);
    enum token_search search = token_find_or_create(token_file, &settings->token, &error);
    if (search != TOKEN_FOUND)
        return log_failure(&error, search == TOKEN_INVALID ? EXIT_USAGE : EXIT_FAILED);
    return run(coordinator);
}

int main(int argc, char **argv)
{
    (void)argc;
    launch_init();
    const char *listen = "*", *token_file = NULL;
    struct coordinator coordinator = {.settings.flags = RUN_FLAGS_INIT, .job.runs_anyway = true};
    struct run_flags *flags = &coordinator.settings.flags;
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
        {"continuous", .flag = &flags->is_continuous,
         .help = "be a service: a signal ends no run, and old samples are kept as sums"},
        {"keep-detail", .value_name = "T", .duration_ns = &flags->keep_detail_ns, .min = 1,
         .help = "then keep every sample for T (default 3h), and sums for --keep (30d)"},
        {"keep-size", .value_name = "SIZE", .bytes = &flags->keep_bytes, .min = 10000000,
         .help = "and keep no more than this (default 20GB)"},
        {"metrics", .value_name = "ADDR", .text = &flags->metrics,
         .help = "and serve /metrics, for Prometheus, and /healthz on [host]:port"},
        {"otlp", .value_name = "URL", .text = &flags->otlp,
         .help = "push profiles to this OpenTelemetry collector, over HTTP"},
        {"paused", .flag = &flags->is_paused, .help = "sample nothing until 'profctl resume'"},
        {"stop-timeout", .value_name = "T", .duration_ns = &flags->stop_timeout_ns, .min = 1,
         .help = "wait this long for the nodes' last batches (default 10s)"},
        {"listen", .value_name = "ADDR", .text = &listen,
         .help = "host:port to listen on (default: every interface, port 7763)"},
        TOKEN_FILE_OPTION(&token_file),
        TLS_OPTIONS(&coordinator.settings.endpoint.tls,
                    "admit only callers with a certificate that this signs"),
        {0},
    };
    const struct command_spec command = {
        .name = "profcoord",
        .usage = "[OPTION]... [-- COMMAND...]",
        .about =
            "Chooses the nodes to sample, and merges what their agents send into one recording.\n"
            "With --out on an unfinished run, resumes it. With a COMMAND, which finds the address\n"
            "in PROFCOORD_COORDINATOR, ends the run when that ends, and exits as it does.",
        .options = options,
        .trailing = &coordinator.job.argv,
    };
    int status;
    if (options_parse(&command, argv, &status))
        status = check_and_run(&command, listen, token_file, &coordinator);
    array_fini(&flags->labels);
    return status;
}
