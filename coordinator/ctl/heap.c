#include "ctl/commands.h"

#include "common/log.h"
#include "common/text.h"
#include "ctl/heap_text.h"
#include "ctl/local_agent.h"
#include "ctl/reader.h"
#include "ctl/remote.h"
#include "export/heaps.h"

#include <sodium.h>

#define DEFAULT_TOP 10
#define DEFAULT_TIMEOUT_NS (5 * MINUTE)
#define MIN_MEMORY_MIB 48

struct heap_flags {
    struct reader_flags reader;
    struct remote_flags remote;
    int64_t top, interval_ns, timeout_ns, memory_mib;
    bool skips_holders;
};

static int conclude(const cJSON *heaps, const struct heap_flags *flags)
{
    struct error error;
    if (flags->remote.json && !json_write(heaps, NULL, &error))
        return log_failure(&error, EXIT_FAILED);
    if (!flags->remote.json)
        heaps_print(heaps, flags->top);
    fflush(stdout);
    const cJSON *each, *problems = json_field(heaps, "problems"),
                       *silent = json_field(heaps, "unconfirmed");
    cJSON_ArrayForEach(each, problems)
        log_line("%s", cJSON_IsString(each) ? each->valuestring : "");
    cJSON_ArrayForEach(each, silent)
        log_line("node %s did not answer", each->valuestring);
    if (json_number(heaps, "processes_left_out") > 0)
        log_line("%.0f smaller processes are left out; --pid chooses any",
                 json_number(heaps, "processes_left_out"));
    bool has_trouble = cJSON_GetArraySize(problems) || cJSON_GetArraySize(silent);
    if (cJSON_GetArraySize(json_field(heaps, "processes")))
        return has_trouble ? EXIT_INCOMPLETE : EXIT_DONE;
    if (flags->reader.run && !has_trouble) {
        log_line("no census was taken of these processes; an agent takes one when a process keeps "
                 "growing or nears its limit, and when 'profctl heap' asks during the run");
        return EXIT_DONE;
    }
    if (!has_trouble)
        log_line("no Python process was found");
    return EXIT_FAILED;
}

static Wire__HeapOrder make_order(const struct heap_flags *flags)
{
    Wire__HeapOrder order = WIRE__HEAP_ORDER__INIT;
    randombytes_buf(&order.id, sizeof order.id);
    order.skips_holders = flags->skips_holders;
    order.interval_ns = flags->interval_ns;
    order.memory_cap = flags->memory_mib * MIB;
    return order;
}

static int count_here(const struct heap_flags *flags, cJSON **heaps)
{
    struct arena arena = {0};
    Wire__HeapOrder order = make_order(flags);
    const Wire__HeapReport *report =
        local_agent_ask((const char *[]){"--heap", NULL}, &flags->reader.selection.pids,
                        &order.base, &wire__heap_report__descriptor, &arena);
    if (report) {
        struct machine machine;
        machine_identify(&machine);
        *heaps = heaps_create();
        heaps_add_report(*heaps, machine.host, report);
    }
    arena_fini(&arena);
    return report ? EXIT_DONE : EXIT_FAILED;
}

static int count_in_cluster(const struct heap_flags *flags, cJSON **heaps)
{
    const struct selection *selection = &flags->reader.selection;
    struct arena arena = {0};
    Wire__Command command =
        remote_command(WIRE__VERB__HEAP, &selection->nodes, &selection->pids, &arena);
    Wire__HeapOrder order = make_order(flags);
    order.pids = command.pids;
    order.n_pids = command.n_pids;
    command.heap = &order;
    command.timeout_ns = flags->timeout_ns + flags->interval_ns;
    int status = remote_gather(&flags->remote, &command, heaps);
    arena_fini(&arena);
    return status;
}

static bool read_run(struct profile *profile, void *context, struct error *error)
{
    cJSON **heaps = context;
    *heaps = heaps_create();
    heaps_add_profile(*heaps, profile, MAX_HEAP_PROCESSES);
    return profile_check(profile, error);
}

static bool names_a_coordinator(char **argv)
{
    for (; *argv; argv++)
        if (text_starts_with(*argv, "--coordinator"))
            return true;
    return false;
}

static int find_heaps(const struct command_spec *command, const struct heap_flags *flags,
                      bool is_remote, cJSON **heaps)
{
    const struct selection *selection = &flags->reader.selection;
    if (flags->reader.run)
        return flags->interval_ns || flags->skips_holders || flags->memory_mib || is_remote
                   ? options_complain(command,
                                      "--coordinator, --interval, --max-memory and --no-holders "
                                      "are for running processes, and not for a RUN")
                   : reader_run(command, &flags->reader, read_run, heaps);
    if (selection->from.kind || selection->to.kind || selection->jobs.count ||
        selection->ranks.count)
        return options_complain(command, "--from, --to, --job and --rank need a RUN");
    if (flags->interval_ns > HOUR)
        return options_complain(command, "--interval may be at most 1h");
    return selection->pids.count && !selection->nodes.count && !is_remote
               ? count_here(flags, heaps)
               : count_in_cluster(flags, heaps);
}

int command_heap(char **argv)
{
    struct heap_flags flags = {READER_FLAGS_INIT, .top = DEFAULT_TOP,
                               .timeout_ns = DEFAULT_TIMEOUT_NS};
    struct selection *selection = &flags.reader.selection;
    const struct option_spec options[] = {
        {"pid", 0, "PID", "only this process; alone, here and with its descendants; repeatable",
         true, .integers = &selection->pids, .min = 1, .max = INT32_MAX},
        {"node", 0, "NAME", "only this node, or shell pattern; repeatable", true,
         .texts = &selection->nodes},
        {"top", 0, "N", "show N holders and types; 0 for all, of every process (default 10)", true,
         .integer = &flags.top, .max = INT32_MAX},
        {"interval", 0, "T", "count again after T, and show the change", true,
         .duration_ns = &flags.interval_ns, .min = MILLISECOND},
        {"no-holders", 0, NULL, "count by type only, which is quicker", true,
         .flag = &flags.skips_holders},
        {"max-memory", 0, "MIB",
         "the agent's memory for it, past which it estimates (default 1024)", true,
         .integer = &flags.memory_mib, .min = MIN_MEMORY_MIB, .max = 65536},
        {"job", 0, "NAME", "of a RUN, only this job; repeatable", true, .texts = &selection->jobs},
        {"rank", 0, "N", "of a RUN, only this rank; repeatable", true, .texts = &selection->ranks},
        {"from", 0, "T", "of a RUN, only censuses from T", true, .moment = &selection->from},
        {"to", 0, "T", "only those until T", true, .moment = &selection->to},
        {"timeout", 0, "T", "wait this long for the nodes (default 5m)", true,
         .duration_ns = &flags.timeout_ns, .min = 1},
        REMOTE_OPTIONS(&flags.remote),
        {0},
    };
    const struct command_spec command = {
        "profctl heap",
        "[RUN] [OPTION]...",
        "Says what fills Python processes' memory, and what holds it, without stopping them.\n"
        "It reads a RUN, or counts now: in the cluster, or with --pid alone on this machine.",
        options,
        &flags.reader.run,
        "RUN",
        .is_argument_optional = true};
    int status;
    cJSON *heaps = NULL;
    bool is_remote = names_a_coordinator(argv);
    if (options_parse(&command, argv, &status))
        status = find_heaps(&command, &flags, is_remote, &heaps);
    if (heaps && status != EXIT_FAILED) {
        int outcome = conclude(heaps, &flags);
        status = outcome == EXIT_DONE ? status : outcome;
    }
    cJSON_Delete(heaps);
    reader_flags_fini(&flags.reader);
    return status;
}
