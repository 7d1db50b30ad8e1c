// The commands that the nodes must confirm: pause, resume, flush and set.
#include "ctl/commands.h"

#include "common/log.h"
#include "common/parse.h"
#include "common/text.h"
#include "ctl/remote.h"
#include "service/flags.h"

#include <math.h>
#include <strings.h>

#define NAMES_SHOWN 20

struct order_flags {
    struct remote_flags remote;
    text_list nodes;
    integer_list pids;
    int64_t timeout_ns;
};

static bool print_json(const Wire__Answer *answer, struct error *error)
{
    cJSON *summary;
    if (!answer_summary(answer, &summary, error))
        return false;
    cJSON_AddNumberToObject(summary, "confirmed", answer->confirmed);
    answer_add_unconfirmed(answer, summary);
    bool written = json_write(summary, NULL, error);
    cJSON_Delete(summary);
    return written;
}

static int conclude(const Wire__Answer *answer, const char *done)
{
    log_line("%s on %u node%s", done, answer->confirmed, text_plural(answer->confirmed));
    for (size_t i = 0; i < MIN(answer->n_unconfirmed, NAMES_SHOWN); i++)
        log_line("node %s has not confirmed, and obeys when it is back", answer->unconfirmed[i]);
    if (answer->n_unconfirmed > NAMES_SHOWN)
        log_line("nor have %zu more, which --json lists", answer->n_unconfirmed - NAMES_SHOWN);
    return answer->n_unconfirmed ? EXIT_INCOMPLETE : EXIT_DONE;
}

static int give(const struct order_flags *flags, Wire__Verb verb, Wire__Change *change,
                const char *done)
{
    struct arena arena = {0};
    Wire__Command command = remote_command(verb, &flags->nodes, &flags->pids, &arena);
    command.change = change;
    command.timeout_ns = flags->timeout_ns;
    command.brief = !flags->remote.json;

    struct remote *remote;
    const Wire__Answer *answer;
    struct error error;
    int status = remote_open(&flags->remote, &remote);
    if (status == EXIT_DONE)
        status = remote_ask(remote, &command, &answer, &error) &&
                         (command.brief || print_json(answer, &error))
                     ? conclude(answer, done)
                     : log_failure(&error, EXIT_FAILED);
    remote_close(remote);
    arena_fini(&arena);
    return status;
}

static int order(char **argv, const char *name, const char *about, Wire__Verb verb,
                 const char *done)
{
    struct order_flags flags = {0};
    const struct option_spec options[] = {
        {"node", .value_name = "NAME", .texts = &flags.nodes, .never_from_environment = true,
         .help = "only this node, or shell pattern; repeatable"},
        {"pid", .value_name = "PID", .integers = &flags.pids, .min = 1, .max = INT32_MAX,
         .never_from_environment = true, .help = "only this process; repeatable"},
        TIMEOUT_OPTION(&flags.timeout_ns),
        REMOTE_OPTIONS(&flags.remote),
        {0},
    };
    int status;
    if (options_parse(&(struct command_spec){name, "[OPTION]...", about, .options = options}, argv,
                      &status))
        status = give(&flags, verb, NULL, done);
    array_fini(&flags.nodes);
    array_fini(&flags.pids);
    return status;
}

int command_pause(char **argv)
{
    return order(argv, "profctl pause", "Stops sampling, until 'profctl resume'.",
                 WIRE__VERB__SUSPEND, "paused");
}

int command_resume(char **argv)
{
    return order(argv, "profctl resume", "Samples again after 'profctl pause' or --paused.",
                 WIRE__VERB__RESUME, "resumed");
}

int command_flush(char **argv)
{
    return order(argv, "profctl flush",
                 "Returns once the recording holds every sample that has been taken so far.",
                 WIRE__VERB__FLUSH, "flushed");
}

static bool parse_quota(const char *text, int64_t *quota)
{
    *quota = text ? LIFTED : NOT_GIVEN;
    return !text || strcasecmp(text, "all") == 0 ||
           (parse_integer(text, quota) && *quota >= 0 && *quota <= MAX_QUOTA);
}

int command_set(char **argv)
{
    struct order_flags flags = {0};
    Wire__Change change = WIRE__CHANGE__INIT;
    const char *nodes = NULL, *gpu_nodes = NULL, *max_targets = NULL;
    double rate = 0, percent = NOT_GIVEN;
    change.rotate_ns = change.keep_ns = NOT_GIVEN;
    // The environment has the settings that a run starts with, and would undo earlier changes.
    const struct option_spec options[] = {
        {"rate", 0, "HZ", "samples a second", true, .decimal = &rate, .min = 1, .max = 100000,
         .unit = "Hz"},
        {"cpu-budget", 0, "PERCENT", "slow down past this share of a core; 0 for no limit", true,
         .decimal = &percent, .max = 100, .unit = "%"},
        {"nodes", 0, "N", "sample up to N worker nodes, or all", true, .text = &nodes},
        {"sample-gpu", 0, "N", "N of them GPU nodes, or all", true, .text = &gpu_nodes},
        {"max-targets", 0, "N", "sample each node's N busiest workers, or all", true,
         .text = &max_targets},
        {"rotate", 0, "T", "give each node a turn of T; 0 for no turns", true,
         .duration_ns = &change.rotate_ns},
        {"keep", 0, "T", "hold only the last T; 0 for everything from now on", true,
         .duration_ns = &change.keep_ns},
        TIMEOUT_OPTION(&flags.timeout_ns),
        REMOTE_OPTIONS(&flags.remote),
        {0},
    };
    const struct command_spec command = {"profctl set", "[OPTION]...",
                                         "Changes the settings of the run in progress.",
                                         .options = options};
    int status;
    if (!options_parse(&command, argv, &status))
        return status;
    if (!parse_quota(nodes, &change.nodes) || !parse_quota(gpu_nodes, &change.gpu_nodes) ||
        !parse_quota(max_targets, &change.max_targets))
        return options_complain(&command,
                                "--nodes, --sample-gpu and --max-targets take a number, or all");
    change.period_ns = rate > 0 ? llround((double)SECOND / rate) : NOT_GIVEN;
    change.cpu_budget = percent >= 0 ? percent / 100 : NOT_GIVEN;
    if (!nodes && !gpu_nodes && !max_targets && change.period_ns < 0 && percent < 0 &&
        change.rotate_ns < 0 && change.keep_ns < 0)
        return options_complain(&command, "give a setting to change");
    struct error error;
    struct run_settings checked = run_settings_default();
    return run_settings_change(&checked, &change, &error)
               ? give(&flags, WIRE__VERB__CHANGE, &change, "in force")
               : options_complain(&command, error.text);
}
