#include "ctl/commands.h"

#include "common/log.h"
#include "common/text.h"
#include "ctl/remote.h"
#include "ctl/table.h"
#include "export/findings.h"

#define MAX_PROCESSES_UNASKED 40

static const char *describe_process(const cJSON *process)
{
    return *json_text(process, "problem")    ? "cannot"
           : json_flag(process, "paused")    ? "paused"
           : json_flag(process, "sampled")   ? "yes"
           : json_flag(process, "elsewhere") ? "elsewhere"
                                             : "no";
}

static const char *describe_node(const cJSON *node, size_t targets)
{
    if (!json_flag(node, "connected"))
        return json_flag(node, "flushed") ? "left" : "lost";
    if (!json_flag(node, "sampled"))
        return "standby";
    return json_flag(node, "paused") && !targets ? "paused" : "sampled";
}

static size_t print_nodes(const cJSON *summary)
{
    struct table table = {0};
    table_add_column(&table, "NODE", false);
    table_add_column(&table, "STATE", false);
    table_add_column(&table, "GPUS", true);
    table_add_column(&table, "TARGETS", true);
    table_add_column(&table, "SAMPLES", true);
    table_add_column(&table, "COVERED", true);
    table_add_column(&table, "CLOCK", true);
    size_t all_processes = 0;
    const cJSON *node, *process;
    cJSON_ArrayForEach(node, json_field(summary, "nodes")) {
        size_t sampled = 0, listed = 0;
        cJSON_ArrayForEach(process, json_field(node, "processes")) {
            sampled += json_flag(process, "sampled") && !json_flag(process, "paused");
            listed++;
        }
        all_processes += listed;
        table_add_cell(&table, "%s%s", json_text(node, "name"),
                       json_flag(node, "head") ? " (head)" : "");
        table_add_cell(&table, "%s", describe_node(node, sampled));
        table_add_cell(&table, "%.0f", json_number(node, "gpus"));
        table_add_cell(&table, "%zu of %zu", sampled, listed);
        table_add_cell(&table, "%.0f", json_number(node, "samples"));
        table_add_cell(&table, "%.0f s", json_number(node, "covered_seconds"));
        if (json_number(node, "clock_error_seconds") > 0)
            table_add_cell(&table, "%.1f ms", json_number(node, "clock_error_seconds") * 1000);
        else
            table_add_cell(&table, "-");
    }
    table_print(&table, stdout);
    return all_processes;
}

static void print_processes(const cJSON *summary)
{
    struct table table = {0};
    table_add_column(&table, "NODE", false);
    table_add_column(&table, "PID", true);
    table_add_column(&table, "ROLE", false);
    table_add_column(&table, "PYTHON", false);
    table_add_column(&table, "SAMPLED", false);
    table_add_column(&table, "TITLE", false);
    const cJSON *node, *process;
    cJSON_ArrayForEach(node, json_field(summary, "nodes")) {
        cJSON_ArrayForEach(process, json_field(node, "processes")) {
            table_add_cell(&table, "%s", json_text(node, "name"));
            table_add_cell(&table, "%.0f", json_number(process, "pid"));
            table_add_cell(&table, "%s", json_text(process, "role"));
            table_add_cell(&table, "%s", json_text(process, "python"));
            table_add_cell(&table, "%s", describe_process(process));
            table_add_cell(&table, "%s", json_text(process, "title"));
        }
    }
    table_print(&table, stdout);
}

static void print_status(const cJSON *summary, bool wants_processes)
{
    struct error headline;
    error_format(&headline, "%s: %.0f s at %.5g Hz, in %s:%s", json_text(summary, "state"),
                 json_number(summary, "seconds"),
                 json_number(json_field(summary, "settings"), "rate"), json_text(summary, "host"),
                 json_text(summary, "path"));
    text_make_printable(headline.text);
    puts(headline.text);
    if (json_number(summary, "lowered_rate") > 0)
        printf("The coordinator could not keep up, and samples at %.5g Hz for now.\n",
               json_number(summary, "lowered_rate"));
    if (!cJSON_GetArraySize(json_field(summary, "nodes"))) {
        puts("\nNo agent has joined yet.");
        return;
    }
    putchar('\n');
    size_t processes = print_nodes(summary);
    if (processes > MAX_PROCESSES_UNASKED && !wants_processes) {
        printf("\n--processes lists the %zu processes.\n", processes);
    } else if (processes) {
        putchar('\n');
        print_processes(summary);
    }
    const cJSON *findings = json_field(summary, "findings");
    if (cJSON_GetArraySize(findings))
        putchar('\n');
    findings_print(findings, "", false, stdout);
}

int command_status(char **argv)
{
    struct remote_flags flags = {0};
    bool wants_processes = false;
    const struct option_spec options[] = {
        REMOTE_OPTIONS(&flags),
        {"processes", .help = "list every process, however many", .flag = &wants_processes,
         .never_from_environment = true},
        {0},
    };
    int status;
    const struct command_spec spec = {
        "profctl status", "[OPTION]...",
        "Shows a running coordinator's nodes and processes, and what it cannot read.",
        .options = options};
    if (!options_parse(&spec, argv, &status))
        return status;

    Wire__Command command = WIRE__COMMAND__INIT;
    command.verb = WIRE__VERB__STATUS;
    struct remote *remote;
    const Wire__Answer *answer;
    cJSON *summary = NULL;
    struct error error;
    if ((status = remote_open(&flags, &remote)) == EXIT_DONE) {
        if (!remote_ask(remote, &command, &answer, &error) ||
            !answer_summary(answer, &summary, &error) ||
            (flags.json && !json_write(summary, NULL, &error)))
            status = log_failure(&error, EXIT_FAILED);
        else if (!flags.json)
            print_status(summary, wants_processes);
    }
    cJSON_Delete(summary);
    remote_close(remote);
    return status;
}
