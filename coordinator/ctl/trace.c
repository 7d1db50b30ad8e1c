#include "ctl/commands.h"

#include "common/log.h"
#include "common/text.h"
#include "ctl/remote.h"

#include <sodium.h>

#define DEFAULT_STEPS 3
#define MAX_STEPS_TRACED 1000
#define DEFAULT_TIMEOUT_NS (5 * MINUTE)
#define GRACE_NS (10 * SECOND) // for the agents to say why they gave up

struct trace_flags {
    struct remote_flags remote;
    text_list nodes, ranks;
    integer_list pids;
    int64_t steps, duration_ns, timeout_ns;
};

static int conclude(const cJSON *report)
{
    const cJSON *each, *problems = json_field(report, "problems"),
                       *unconfirmed = json_field(report, "unconfirmed");
    cJSON_ArrayForEach(each, problems)
        log_line("%s", cJSON_IsString(each) ? each->valuestring : "");
    cJSON_ArrayForEach(each, unconfirmed)
        log_line("node %s has not answered", each->valuestring);
    double traced = json_number(report, "traced");
    bool has_trouble = cJSON_GetArraySize(problems) || cJSON_GetArraySize(unconfirmed);
    if (traced > 0)
        log_line("traced %.0f process%s; see 'profctl report %s --by operator', or '--by kernel'",
                 traced, traced == 1 ? "" : "es", json_text(report, "path"));
    else if (!has_trouble)
        log_line("no such process is being sampled, or none has been seen to train; 'profctl "
                 "status' lists them, and --pid chooses any");
    return traced <= 0 ? EXIT_FAILED : has_trouble ? EXIT_INCOMPLETE : EXIT_DONE;
}

static bool ask(struct remote *remote, const struct trace_flags *flags, cJSON **report,
                struct error *error)
{
    struct arena arena = {0};
    Wire__Command command = remote_command(WIRE__VERB__TRACE, &flags->nodes, &flags->pids, &arena);
    Wire__TraceOrder order = WIRE__TRACE_ORDER__INIT;
    randombytes_buf(&order.id, sizeof order.id);
    order.steps = flags->steps || flags->duration_ns ? flags->steps : DEFAULT_STEPS;
    order.duration_ns = flags->duration_ns;
    order.timeout_ns = flags->timeout_ns + flags->duration_ns;
    order.ranks = (char **)flags->ranks.items;
    order.n_ranks = flags->ranks.count;
    order.pids = command.pids;
    order.n_pids = command.n_pids;
    command.trace = &order;
    command.timeout_ns = order.timeout_ns + GRACE_NS;
    const Wire__Answer *answer;
    bool is_answered =
        remote_ask(remote, &command, &answer, error) && answer_summary(answer, report, error);
    if (is_answered)
        answer_add_unconfirmed(answer, *report);
    arena_fini(&arena);

    // The last events may still be on their way.
    command = remote_command(WIRE__VERB__FLUSH, &flags->nodes, &(integer_list){0}, NULL);
    command.brief = true;
    return is_answered &&
           (json_number(*report, "traced") <= 0 || remote_ask(remote, &command, &answer, error));
}

static int trace(const struct trace_flags *flags)
{
    struct remote *remote;
    struct error error;
    cJSON *report = NULL;
    int status = remote_open(&flags->remote, &remote);
    if (status == EXIT_DONE)
        status = ask(remote, flags, &report, &error) &&
                         (!flags->remote.json || json_write(report, NULL, &error))
                     ? conclude(report)
                     : log_failure(&error, EXIT_FAILED);
    cJSON_Delete(report);
    remote_close(remote);
    return status;
}

int command_trace(char **argv)
{
    struct trace_flags flags = {.timeout_ns = DEFAULT_TIMEOUT_NS};
    const struct option_spec options[] = {
        {"steps", 0, "N", "trace N optimizer steps (default 3)", true, .integer = &flags.steps,
         .min = 1, .max = MAX_STEPS_TRACED},
        {"duration", 0, "T", "or else trace for T", true, .duration_ns = &flags.duration_ns,
         .min = MILLISECOND},
        {"rank", 0, "N", "only this rank; repeatable", true, .texts = &flags.ranks},
        {"node", 0, "NAME", "only this node, or shell pattern; repeatable", true,
         .texts = &flags.nodes},
        {"pid", 0, "PID", "only this process; repeatable", true, .integers = &flags.pids, .min = 1,
         .max = INT32_MAX},
        {"timeout", 0, "T", "wait this long for the traces (default 5m)", true,
         .duration_ns = &flags.timeout_ns, .min = SECOND},
        REMOTE_OPTIONS(&flags.remote),
        {0},
    };
    const struct command_spec command = {
        "profctl trace", "[OPTION]...",
        "Has PyTorch trace its operators and kernels for a few steps, and adds that to the run.\n"
        "The job needs KINETO_USE_DAEMON=1 in its environment, and is slower while it is traced.",
        .options = options};
    int status;
    if (options_parse(&command, argv, &status))
        status = flags.steps && flags.duration_ns
                     ? options_complain(&command, "give --steps or --duration, not both")
                 : flags.duration_ns > 10 * MINUTE || flags.timeout_ns > HOUR
                     ? options_complain(&command, "--duration may be at most 10m, and --timeout 1h")
                     : trace(&flags);
    array_fini(&flags.nodes);
    array_fini(&flags.ranks);
    array_fini(&flags.pids);
    return status;
}
