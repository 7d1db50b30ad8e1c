#include "agent.h"

#include "common/clock.h"
#include "common/launch.h"
#include "common/log.h"
#include "common/options.h"
#include "common/parse.h"
#include "link/loop.h"
#include "native/helper/serve.h"
#include "one_shot.h"
#include "os/access.h"

#include <pwd.h>
#include <unistd.h>

#define MAX_NODE_NAME 200

struct flags {
    const char *coordinator, *user, *spool;
    integer_list pids;
    text_list labels, ray_jobs, rule_files, own;
    double spool_mib;
    int64_t supervisor_fd;
    bool check, checkup, dump, heap;
};

static bool find_user(const char *name, int64_t *user, struct error *error)
{
    const struct passwd *entry = getpwnam(name);
    if (entry)
        *user = entry->pw_uid;
    return entry || (parse_integer(name, user) && *user >= 0) ||
           FAIL(error, "there is no user '%.100s'", name);
}

static bool complete_settings(const struct flags *flags, struct agent_settings *settings,
                              struct error *error)
{
    array_each(pid, &flags->pids)
        array_push(&settings->scope.roots, (pid_t)*pid);
    array_each(job, &flags->ray_jobs) {
        uint32_t id;
        if (!ray_job_parse(*job, &id))
            return FAIL(error, "--ray-job must be a job's id of eight digits, such as 02000000");
        ray_jobs_add(&settings->scope.ray_jobs, id);
    }
    if (settings->attach_socket && !settings->scope.roots.count && !settings->job.argv)
        return FAIL(error, "--door adds to --pid, which is missing");
    settings->scope.ends_at_raylet = settings->attach_socket;
    if (settings->uplink.node_name && strlen(settings->uplink.node_name) > MAX_NODE_NAME)
        return FAIL(error, "--node may have at most %d bytes", MAX_NODE_NAME);

    struct spool_settings *spool = &settings->uplink.spool;
    spool->limit = (size_t)(flags->spool_mib * MIB);
    spool->folder = flags->spool ? flags->spool : getenv("TMPDIR") ? getenv("TMPDIR") : "/var/tmp";
    // An agent that ends by itself has no successor.
    spool->is_lasting = !settings->once && !settings->job.argv && !settings->patience_ns;
    machine_identify(&settings->uplink.machine);
    settings->checkup.spool_folder = spool->folder;
    settings->checkup.spool_bytes = spool->limit;
    settings->checkup.ignores_gpus = settings->gpus == 0;
    return labels_parse(&flags->labels, &settings->labels, error) &&
           (!flags->user || find_user(flags->user, &settings->scope.user, error));
}

static bool prepare_uplink(const struct flags *flags, struct agent_settings *settings,
                           struct error *error)
{
    if (flags->spool && access(flags->spool, W_OK | X_OK) != 0)
        return FAIL(error, "cannot spool in %s: %m; check --spool", flags->spool);
    // A token that is absent may yet appear. One that is wrong needs a person.
    struct token token;
    return endpoint_parse(flags->coordinator, false, &settings->coordinator, error) &&
           token_find(settings->token_file, &token, error) != TOKEN_INVALID;
}

static bool prepare_job(const struct flags *flags, struct agent_settings *settings,
                        struct error *error)
{
    launch_block_signals();
    settings->job.supervisor_fd = (int)flags->supervisor_fd;
    if (!flags->supervisor_fd && !job_supervise(&settings->job, error))
        return false;
    array_push(&settings->scope.roots, getpid());
    return true;
}

static int run(const struct command_spec *command, const struct flags *flags,
               struct rulebook *rules, struct agent_settings *settings)
{
    struct error error;
    settings->scope.rules = rules;
    if (!complete_settings(flags, settings, &error) ||
        !rulebook_add_users(rules, &flags->rule_files, &flags->own, &error))
        return options_complain(command, error.text);
    if (flags->checkup)
        return one_shot_checkup(settings);
    if (flags->dump)
        return one_shot_dump(settings);
    if (flags->heap)
        return one_shot_heap(settings);
    if (!prepare_uplink(flags, settings, &error))
        return options_complain(command, error.text);
    if (flags->check)
        return access_check(&error) ? EXIT_DONE : log_failure(&error, EXIT_FAILED);
    if (settings->job.argv && !prepare_job(flags, settings, &error))
        return log_failure(&error, EXIT_FAILED);
    return agent_run(settings);
}

int main(int argc, char **argv)
{
    (void)argc;
    helper_serve_if_asked(argv);
    launch_init();
    struct flags flags = {.coordinator = "localhost",
                          .spool_mib = (double)DEFAULT_SPOOL_SIZE / MIB};
    struct agent_settings settings = {
        .gpus = DETECT_GPUS, .scope.user = ANY_USER, .checkup.argv = argv};
    const struct option_spec options[] = {
        COORDINATOR_OPTION(&flags.coordinator),
        {"node", .value_name = "NAME", .help = "this node's name (default: the host's)",
         .text = &settings.uplink.node_name},
        {"pid", .value_name = "PID",
         .help = "sample only this process and its descendants; repeatable",
         .integers = &flags.pids, .min = 1, .max = INT32_MAX, .never_from_environment = true},
        {"door", .value_name = "NAME", .text = &settings.attach_socket,
         .never_from_environment = true,
         .help = "also sample the processes that this user names at this abstract socket"},
        {"user", .value_name = "USER", .help = "sample only this user's processes",
         .text = &flags.user, .never_from_environment = true},
        {"ray-job", .value_name = "ID", .texts = &flags.ray_jobs, .never_from_environment = true,
         .help = "of Ray's workers, sample only this job's; repeatable"},
        LABEL_OPTION(&flags.labels, "label this node's processes"),
        RULES_OPTION(&flags.rule_files),
        OWN_OPTION(&flags.own),
        {"gpus", .value_name = "N", .help = "the node's GPUs (default: ask the devices and Ray)",
         .integer = &settings.gpus, .max = 1024},
        {"head", .help = "this is a head node: always sampled, never counted",
         .flag = &settings.is_head},
        {"no-source", .help = "send no source text, whatever the coordinator asks",
         .flag = &settings.has_no_source},
        {"no-census", .help = "count a process's objects only when 'profctl heap' asks",
         .flag = &settings.has_no_census},
        {"once", .help = "exit after one run, or when the --pid processes have ended",
         .flag = &settings.once},
        {"patience", .value_name = "T", .duration_ns = &settings.patience_ns,
         .help = "exit after T without a coordinator (default: never)"},
        {"no-forwarding", .flag = &settings.job.gets_no_signals, .never_from_environment = true,
         .help = "pass no signal on to the COMMAND"},
        {"supervisor-fd", .integer = &flags.supervisor_fd, .min = 3, .max = INT32_MAX,
         .never_from_environment = true}, // for 'profctl record'
        {"spool", .value_name = "DIR", .text = &flags.spool,
         .help = "where samples wait for the coordinator (default: TMPDIR, or /var/tmp)"},
        {"spool-size", .value_name = "MIB", .decimal = &flags.spool_mib, .max = 1000000,
         .unit = "MiB", .help = "how much may wait (default 256)"},
        TOKEN_FILE_OPTION(&settings.token_file),
        CALLER_TLS_OPTIONS(&settings.coordinator.tls),
        {"quiet", .help = "log only trouble", .flag = &settings.uplink.is_quiet},
        {"check", .help = "only test whether an agent could read other processes",
         .flag = &flags.check, .never_from_environment = true},
        {"dump", .help = "only write each thread's stack, in the form that 'profctl dump' reads",
         .flag = &flags.dump, .never_from_environment = true},
        {"heap", .flag = &flags.heap, .never_from_environment = true},       // for 'profctl heap'
        {"checkup", .flag = &flags.checkup, .never_from_environment = true}, // 'profctl doctor'
        {0},
    };
    const struct command_spec command = {
        .name = "profagent",
        .usage = "[OPTION]... [-- COMMAND...]",
        .about = "Samples this node's Python processes from outside, when its coordinator asks.\n"
                 "With a COMMAND, runs it, samples it and its descendants, and exits as it does.",
        .options = options,
        .trailing = &settings.job.argv,
    };
    int status;
    struct rulebook rules;
    rulebook_init(&rules);
    if (options_parse(&command, argv, &status))
        status = run(&command, &flags, &rules, &settings);
    rulebook_fini(&rules);
    array_fini(&flags.rule_files);
    array_fini(&flags.own);
    array_fini(&flags.pids);
    array_fini(&flags.labels);
    array_fini(&flags.ray_jobs);
    array_fini(&settings.scope.roots);
    return status;
}
