#include "ctl/commands.h"

#include "common/log.h"
#include "common/text.h"
#include "ctl/remote.h"
#include "ctl/screen.h"
#include "ctl/table.h"
#include "export/findings.h"
#include "facts/stack_class.h"

#include <unistd.h>

#define ROWS_WITHOUT_A_SCREEN 60
#define ROWS_OF_A_HANG 5
#define FIXED_ROWS 10 // the headline, and each table's gap and headings
#define REST_FACTOR 3
#define MAX_INTERVAL_NS (45 * SECOND) // a coordinator hangs up after a minute of silence

struct top_flags {
    struct remote_flags remote;
    text_list nodes;
    int64_t interval_ns;
    bool once;
};

static void add_percent(struct table *table, const cJSON *row, const char *field)
{
    table_add_cell(table, json_field(row, field) ? "%.0f%%" : "-", 100 * json_number(row, field));
}

static void add_part(struct table *table, const cJSON *row, const char *part, const char *whole,
                     double unit)
{
    table_add_cell(table, json_field(row, part) ? "%.1f/%.0f" : "-", json_number(row, part) / unit,
                   json_number(row, whole) / unit);
}

static void add_line(struct table *table, const cJSON *row)
{
    const char *function = json_text(row, "function"), *file = path_shorten(json_text(row, "file"));
    table_add_cell(table,
                   !*file                         ? "%s"
                   : json_number(row, "line") > 0 ? "%s (%s:%.0f)"
                                                  : "%s (%s)",
                   function, file, json_number(row, "line"));
}

static void add_node(struct table *table, const cJSON *node, bool has_gpus)
{
    table_add_cell(table, "%s", json_text(node, "name"));
    table_add_cell(table, "%s", json_text(node, "state"));
    table_add_cell(table, "%.0f/%.0f", json_number(node, "with_task"),
                   json_number(node, "processes"));
    add_part(table, node, "cpu", "cores", 1);
    add_part(table, node, "memory_bytes", "memory_limit_bytes", KIB * MIB);
    if (has_gpus) {
        add_percent(table, node, "gpu_use");
        add_part(table, node, "gpu_memory_bytes", "gpu_memory_limit_bytes", KIB * MIB);
    }
}

static void add_process(struct table *table, const cJSON *process, bool has_gpus)
{
    table_add_cell(table, "%s", json_text(process, "node"));
    table_add_cell(table, "%.0f", json_number(process, "pid"));
    table_add_cell(table, "%s", json_text(process, "role"));
    add_percent(table, process, "running");
    add_percent(table, process, "gil_wait");
    table_add_cell(table, "%.0f", json_number(process, "memory_bytes") / MIB);
    if (has_gpus) {
        add_percent(table, process, "gpu_use");
        table_add_cell(table, json_field(process, "gpu_use") ? "%.0f" : "-",
                       json_number(process, "gpu_memory_bytes") / MIB);
    }
    table_add_cell(table, "%.32s", json_text(process, "task"));
    add_line(table, process);
}

static void add_hot_line(struct table *table, const cJSON *line, bool has_gpus)
{
    (void)has_gpus;
    add_percent(table, line, "share");
    table_add_cell(table, "%.32s", json_text(line, "task"));
    add_line(table, line);
}

static void add_rank(struct table *table, const cJSON *rank, bool has_gpus)
{
    (void)has_gpus;
    table_add_cell(table, cJSON_IsNumber(json_field(rank, "rank")) ? "%.0f" : "-",
                   json_number(rank, "rank"));
    table_add_cell(table, "%.0f", json_number(rank, "last_step"));
    table_add_cell(table, "%.0f s", json_number(rank, "seconds_since"));
    table_add_cell(table, "%.0f ms", 1000 * json_number(rank, "median_seconds"));
    table_add_cell(table, "%.0f ms", 1000 * json_number(rank, "p99_seconds"));
    table_add_cell(table, "%s", json_text(rank, "job"));
}

static const struct section {
    const char *field;
    void (*add_row)(struct table *table, const cJSON *row, bool has_gpus);
    const char *headings[MAX_COLUMNS]; // '>' marks a number, and 'g' one of GPUs
} sections[] = {
    {"nodes", add_node, {"NODE", "STATE", ">IN-TASK", ">CORES", ">GiB", "gGPU", "gGPU-GiB"}},
    {"ranks", add_rank, {">RANK", ">STEP", ">AGO", ">MEDIAN", ">P99", "JOB"}},
    {"lines", add_hot_line, {">RUNNING", "TASK", "HOTTEST LINE"}},
    {"processes",
     add_process,
     {"NODE", ">PID", "ROLE", ">RUNNING", ">GIL-WAIT", ">MiB", "gGPU", "gGPU-MiB", "TASK",
      "MOSTLY IN"}},
};

// Returns how many of the rows it took.
static int print_section(const struct section *section, const cJSON *snapshot, int rows,
                         bool has_gpus, FILE *stream)
{
    const cJSON *list = json_field(snapshot, section->field);
    int count = cJSON_GetArraySize(list), shown = count > rows ? rows - 1 : count;
    if (!count)
        return 0;
    struct table table = {0};
    for (const char *const *heading = section->headings; *heading; heading++) {
        bool is_numeric = **heading == '>' || **heading == 'g';
        if (has_gpus || **heading != 'g')
            table_add_column(&table, *heading + is_numeric, is_numeric);
    }
    const cJSON *row = list->child;
    for (int i = 0; i < shown; i++, row = row->next)
        section->add_row(&table, row, has_gpus);
    putc('\n', stream);
    table_print(&table, stream);
    if (shown < count)
        fprintf(stream, "... and %d more\n", count - shown);
    return MIN(count, rows);
}

static void print_top_snapshot(const cJSON *snapshot, int height, bool is_live, FILE *stream)
{
    const cJSON *node;
    bool has_gpus = false;
    cJSON_ArrayForEach(node, json_field(snapshot, "nodes"))
        has_gpus |= json_field(node, "gpu_memory_bytes") != NULL;
    struct error headline;
    error_format(&headline, "%s: %.0f s at %.5g Hz on %s; means of the last 3 s%s",
                 json_text(snapshot, "state"), json_number(snapshot, "seconds"),
                 json_number(json_field(snapshot, "settings"), "rate"), json_text(snapshot, "host"),
                 is_live ? "; q quits" : "");
    text_make_printable(headline.text);
    fprintf(stream, "%s\n%s", headline.text,
            cJSON_GetArraySize(json_field(snapshot, "nodes")) ? ""
                                                              : "\nNo agent has joined yet.\n");
    const cJSON *hangs = json_field(snapshot, "findings");
    if (cJSON_GetArraySize(hangs))
        putc('\n', stream);
    findings_print(hangs, "", false, stream);
    int left = MAX(height - FIXED_ROWS - ROWS_OF_A_HANG * cJSON_GetArraySize(hangs), 8);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        left -=
            print_section(&sections[i], snapshot,
                          i + 1 < COUNT_OF(sections) ? MAX(left / 3, 2) : left, has_gpus, stream);
}

static bool ask(struct remote *remote, const struct top_flags *flags, cJSON **snapshot,
                struct error *error)
{
    Wire__Command command =
        remote_command(WIRE__VERB__TOP, &flags->nodes, &(integer_list){0}, NULL);
    const Wire__Answer *answer;
    cJSON_Delete(*snapshot);
    *snapshot = NULL;
    return remote_ask(remote, &command, &answer, error) && answer_summary(answer, snapshot, error);
}

// A large cluster takes its coordinator long to read, and is then asked less often.
static bool watch(struct remote *remote, const struct top_flags *flags, struct screen *screen,
                  cJSON **snapshot, struct error *error)
{
    for (;;) {
        int64_t asked_ns = clock_monotonic_ns();
        if (!ask(remote, flags, snapshot, error))
            return false;
        int64_t now_ns = clock_monotonic_ns();
        int64_t next_ns = now_ns + MIN(MAX(flags->interval_ns, REST_FACTOR * (now_ns - asked_ns)),
                                       MAX_INTERVAL_NS);
        enum screen_event event = SCREEN_RESIZED;
        for (; event == SCREEN_RESIZED; event = screen_wait(screen, next_ns)) {
            print_top_snapshot(*snapshot, screen_begin_frame(screen), true, stdout);
            fflush(stdout);
        }
        if (event == SCREEN_QUIT || text_equal(json_text(*snapshot, "state"), "finished"))
            return true;
    }
}

static int top(const struct top_flags *flags)
{
    bool is_live = !flags->once && !flags->remote.json && isatty(STDOUT_FILENO);
    struct screen screen = {0};
    struct remote *remote;
    struct error error;
    cJSON *snapshot = NULL;
    if (is_live)
        screen_init(&screen);
    int status = remote_open(&flags->remote, &remote);
    bool is_done =
        status != EXIT_DONE || (is_live ? watch(remote, flags, &screen, &snapshot, &error)
                                        : ask(remote, flags, &snapshot, &error));
    // A run's end is a hang-up, and no failure of ours.
    int failure = screen.has_begun ? EXIT_DONE : EXIT_FAILED;
    if (is_live)
        screen_fini(&screen);
    else if (snapshot && flags->remote.json)
        is_done = json_write(snapshot, NULL, &error);
    else if (snapshot)
        print_top_snapshot(snapshot, ROWS_WITHOUT_A_SCREEN, false, stdout);
    cJSON_Delete(snapshot);
    remote_close(remote);
    return is_done ? status : log_failure(&error, failure);
}

int command_top(char **argv)
{
    struct top_flags flags = {.interval_ns = SECOND};
    const struct option_spec options[] = {
        {"node", .value_name = "NAME", .texts = &flags.nodes, .never_from_environment = true,
         .help = "only this node, or shell pattern; repeatable"},
        {"interval", .value_name = "T", .duration_ns = &flags.interval_ns, .min = 100 * MILLISECOND,
         .help = "look again after T (default 1s; at most 45s)"},
        {"once", .help = "print it once, as when the output is no terminal", .flag = &flags.once,
         .never_from_environment = true},
        REMOTE_OPTIONS(&flags.remote),
        {0},
    };
    const struct command_spec command = {
        "profctl top", "[OPTION]...",
        "Shows, live, a running coordinator's nodes, hottest lines, workers and tasks.",
        .options = options};
    int status;
    if (options_parse(&command, argv, &status))
        status = top(&flags);
    array_fini(&flags.nodes);
    return status;
}
