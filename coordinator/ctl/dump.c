#include "ctl/commands.h"

#include "common/log.h"
#include "common/text.h"
#include "ctl/local_agent.h"
#include "ctl/remote.h"
#include "export/dump_groups.h"
#include "facts/stack_class.h"

#define MEMBERS_SHOWN 3

struct dump_flags {
    struct remote_flags remote;
    text_list nodes;
    integer_list pids;
    int64_t timeout_ns;
    bool shows_all;
};

// Empties it.
static void print_line(struct buffer *line)
{
    text_make_printable((char *)line->bytes);
    puts(buffer_text(line));
    buffer_truncate(line, 0);
}

static void append_count(struct buffer *line, double count, const char *one, const char *many)
{
    buffer_format(line, "%.0f %s", count, count == 1 ? one : many);
}

static void append_frame(struct buffer *line, const cJSON *frame)
{
    buffer_append_text(line, json_text(frame, "function"));
    if (*json_text(frame, "file"))
        buffer_format(line, " (%s:%.0f)", path_shorten(json_text(frame, "file")),
                      json_number(frame, "line"));
}

static void append_member(struct buffer *line, const cJSON *member)
{
    if (*json_text(member, "rank"))
        buffer_format(line, "rank %s, ", json_text(member, "rank"));
    buffer_format(line, "%s %.0f on %s", json_text(member, "role"), json_number(member, "pid"),
                  json_text(member, "node"));
    if (*json_text(member, "thread"))
        buffer_format(line, ", %s", json_text(member, "thread"));
    else if (json_field(member, "tid"))
        buffer_format(line, ", thread %.0f", json_number(member, "tid"));
    if (*json_text(member, "task"))
        buffer_format(line, ", task %s", json_text(member, "task"));
    if (*json_text(member, "state"))
        buffer_format(line, " [%s]", json_text(member, "state"));
}

static void append_heading(struct buffer *line, const cJSON *stack)
{
    bool is_suspended = json_flag(stack, "suspended");
    append_count(line, json_number(stack, "count"), is_suspended ? "suspended task" : "thread",
                 is_suspended ? "suspended tasks" : "threads");
    if (json_number(stack, "processes") > 1) {
        buffer_format(line, " in %.0f processes on ", json_number(stack, "processes"));
        append_count(line, json_number(stack, "nodes"), "node", "nodes");
    }
}

static void print_stack(const cJSON *stack, bool shows_all, struct buffer *line)
{
    const cJSON *member, *frames = json_field(stack, "frames");
    double left = json_number(stack, "count");
    putchar('\n');
    append_heading(line, stack);
    print_line(line);
    cJSON_ArrayForEach(member, json_field(stack, "members")) {
        if (!shows_all && json_number(stack, "count") - left == MEMBERS_SHOWN && left > 1)
            break;
        buffer_append_text(line, "  ");
        append_member(line, member);
        print_line(line);
        left--;
    }
    if (left > 0)
        printf("  and %.0f more\n", left);
    for (int i = cJSON_GetArraySize(frames); i-- > 0;) {
        buffer_append_text(line, "      ");
        append_frame(line, cJSON_GetArrayItem(frames, i));
        print_line(line);
    }
}

static void print_stacks(const cJSON *json, bool shows_all)
{
    struct buffer line = {0};
    append_count(&line, json_number(json, "threads"), "thread in ", "threads in ");
    append_count(&line, json_number(json, "processes"), "process on ", "processes on ");
    append_count(&line, json_number(json, "nodes"), "node", "nodes");
    buffer_append_text(&line, ": the rarest stacks first, each from its innermost frame");
    print_line(&line);
    const cJSON *stack;
    bool is_first_brief = true;
    cJSON_ArrayForEach(stack, json_field(json, "stacks")) {
        const cJSON *frames = json_field(stack, "frames");
        if (shows_all || !json_flag(stack, "plumbing")) {
            print_stack(stack, shows_all, &line);
            continue;
        }
        if (is_first_brief)
            puts("\nOutside the job's own code; --all shows these whole:");
        is_first_brief = false;
        buffer_append_text(&line, "  ");
        append_heading(&line, stack);
        buffer_append_text(&line, ": ");
        append_frame(&line, cJSON_GetArrayItem(frames, cJSON_GetArraySize(frames) - 1));
        print_line(&line);
    }
    buffer_fini(&line);
}

static int conclude(const cJSON *json, const struct dump_flags *flags)
{
    struct error error;
    if (flags->remote.json && !json_write(json, NULL, &error))
        return log_failure(&error, EXIT_FAILED);
    if (!flags->remote.json && json_number(json, "threads") > 0)
        print_stacks(json, flags->shows_all);
    fflush(stdout);
    const cJSON *each, *problems = json_field(json, "problems"),
                       *silent = json_field(json, "unconfirmed");
    cJSON_ArrayForEach(each, problems)
        log_line("node %s cannot read %s", json_text(each, "node"), json_text(each, "problem"));
    cJSON_ArrayForEach(each, silent)
        log_line("node %s did not answer", each->valuestring);
    if (json_number(json, "stacks_left_out") > 0)
        log_line("the %.0f commonest stacks are left out; choose a part with --node",
                 json_number(json, "stacks_left_out"));
    if (json_number(json, "threads") <= 0) {
        log_line("no Python thread was found");
        return EXIT_FAILED;
    }
    return cJSON_GetArraySize(problems) || cJSON_GetArraySize(silent) ||
                   json_number(json, "stacks_left_out") > 0
               ? EXIT_INCOMPLETE
               : EXIT_DONE;
}

static int dump_here(const struct dump_flags *flags, cJSON **json)
{
    struct arena arena = {0};
    const Wire__Dump *dump = local_agent_ask((const char *[]){"--dump", NULL}, &flags->pids, NULL,
                                             &wire__dump__descriptor, &arena);
    if (dump) {
        struct machine machine;
        struct dump_groups *dump_groups = dump_groups_create(NULL, 0);
        machine_identify(&machine);
        dump_groups_add(dump_groups, machine.host, dump);
        *json = dump_groups_to_json(dump_groups);
        cJSON_AddArrayToObject(*json, "unconfirmed");
        dump_groups_destroy(dump_groups);
    }
    arena_fini(&arena);
    return dump ? EXIT_DONE : EXIT_FAILED;
}

static int dump_cluster(const struct dump_flags *flags, cJSON **json)
{
    struct arena arena = {0};
    Wire__Command command = remote_command(WIRE__VERB__DUMP, &flags->nodes, &flags->pids, &arena);
    command.timeout_ns = flags->timeout_ns;
    int status = remote_gather(&flags->remote, &command, json);
    arena_fini(&arena);
    return status;
}

int command_dump(char **argv)
{
    struct dump_flags flags = {0};
    const struct option_spec options[] = {
        {"node", .value_name = "NAME", .texts = &flags.nodes, .never_from_environment = true,
         .help = "only this node, or shell pattern; repeatable"},
        {"pid", .value_name = "PID", .integers = &flags.pids, .min = 1, .max = INT32_MAX,
         .never_from_environment = true,
         .help = "only this process; without --node, here and with its descendants; repeatable"},
        {"all", .flag = &flags.shows_all, .never_from_environment = true,
         .help = "name every thread, and show the frameworks' own stacks whole"},
        TIMEOUT_OPTION(&flags.timeout_ns),
        REMOTE_OPTIONS(&flags.remote),
        {0},
    };
    const struct command_spec command = {
        "profctl dump", "[OPTION]...",
        "Prints every thread's stack on every node now, sampled or not, with like ones together.\n"
        "With --pid alone it needs no coordinator.",
        .options = options};
    int status;
    cJSON *json = NULL;
    if (options_parse(&command, argv, &status)) {
        status = flags.pids.count && !flags.nodes.count ? dump_here(&flags, &json)
                                                        : dump_cluster(&flags, &json);
        status = status == EXIT_DONE ? conclude(json, &flags) : status;
    }
    cJSON_Delete(json);
    array_fini(&flags.nodes);
    array_fini(&flags.pids);
    return status;
}
