#include "export/summary.h"

#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "export/findings.h"
#include "query/catalog.h"
#include "query/deaths.h"

#include <inttypes.h>
#include <string.h>

#define MAX_PROCESSES_LISTED 1000 // for each node
#define MAX_RANGES_LISTED 100     // the same
#define MAX_NODES_AS_A_TREE 500
#define MAX_DEATHS_IN_FULL 20 // the rest have one thread

static void describe_process(const struct listed_process *process, cJSON *object)
{
    cJSON_AddNumberToObject(object, "pid", process->pid);
    cJSON_AddStringToObject(object, "role", process->role);
    cJSON_AddStringToObject(object, "title", process->title);
    cJSON_AddStringToObject(object, "python", process->python);
    cJSON_AddStringToObject(object, "command", process->command);
    cJSON *labels = cJSON_AddObjectToObject(object, "labels");
    struct labels shown = labels_without_hidden(process->labels);
    const char *cursor = shown.text;
    for (struct label label; labels_next(&cursor, &label);)
        cJSON_AddStringToObject(labels, label.key, label.value);
}

static void describe_last_stack(const struct last_stack *last, cJSON *object)
{
    cJSON_AddNumberToObject(object, "tid", last->tid);
    cJSON_AddStringToObject(object, "name", last->thread);
    cJSON_AddStringToObject(object, "task", last->task);
    cJSON_AddStringToObject(object, "state", last->state);
    cJSON *frames = cJSON_AddArrayToObject(object, "stack");
    char *lines = text_duplicate(last->stack), *rest = NULL;
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        cJSON_AddItemToArray(frames, cJSON_CreateString(line));
    free(lines);
}

static void add_deaths(const struct profile *profile, cJSON *array)
{
    struct deaths deaths;
    deaths_init(&deaths, profile);
    array_each(death, &deaths.list) {
        cJSON *object = json_add_object(array);
        cJSON_AddStringToObject(object, "node", profile_find_node(profile, death->node)->name);
        describe_process(&death->process, object);
        cJSON_AddNumberToObject(object, "seconds", seconds_from_ns(death->time_ns));
        cJSON_AddStringToObject(object, "cause", cause_name(death->cause));
        cJSON_AddBoolToObject(object, "alarming", death_is_alarming(death));
        json_add_number_or_null(object, "code", death->code,
                                death->cause != WIRE__CAUSE__UNKNOWN_CAUSE);
        json_add_memory(object, "memory_bytes", death->resident_kib);
        json_add_memory(object, "memory_limit_bytes", death->limit_kib);
        cJSON *threads = cJSON_AddArrayToObject(object, "threads");
        size_t count = death - deaths.list.items < MAX_DEATHS_IN_FULL ? death->stack_count
                                                                      : MIN(death->stack_count, 1);
        for (size_t i = 0; i < count; i++)
            describe_last_stack(&death->stacks[i], json_add_object(threads));
    }
    deaths_fini(&deaths);
}

static void add_place_in_job(const struct jobs *jobs, const struct node_row *node,
                             const struct listed_process *process, cJSON *object)
{
    const struct job_member *member = jobs_find(jobs, node->id, process->pid, process->start_ticks);
    if (!member)
        return;
    if (member->job != NO_JOB)
        cJSON_AddStringToObject(object, "job", jobs->names.items[member->job].whole);
    if (member->rank)
        cJSON_AddStringToObject(object, "rank", member->rank);
    json_add_number_or_null(object, "parent", member->parent, member->parent);
}

static void add_processes(const struct profile *profile, const struct node_row *node, cJSON *array)
{
    struct arena texts = {0};
    listed_processes processes = {0};
    bool is_live = !profile->run.is_finished;
    catalog_read_processes(profile, node, is_live, MAX_PROCESSES_LISTED, &texts, &processes);
    array_each(process, &processes) {
        cJSON *object = json_add_object(array);
        describe_process(process, object);
        add_place_in_job(&profile->jobs, node, process, object);
        json_add_memory(object, "peak_memory_bytes", process->peak_kib);
        json_add_memory(object, "memory_limit_bytes", process->limit_kib);
        cJSON_AddBoolToObject(object, "sampled",
                              process->is_sampled && (node->is_sampled || !is_live));
        cJSON_AddBoolToObject(object, "paused", node->is_paused != process->is_singled_out);
        cJSON_AddBoolToObject(object, "elsewhere", process->is_elsewhere);
        if (*process->problem)
            cJSON_AddStringToObject(object, "problem", process->problem);
    }
    array_fini(&processes);
    arena_fini(&texts);
}

void json_add_coverage(cJSON *object, const struct node_coverage *coverage)
{
    cJSON_AddNumberToObject(object, "covered_seconds", seconds_from_ns(coverage->covered_ns));
    cJSON *list = cJSON_AddArrayToObject(object, "covered");
    for (size_t i = 0; i < MIN(coverage->ranges.count, MAX_RANGES_LISTED); i++) {
        const struct time_range *range = &coverage->ranges.items[i];
        double ends[] = {seconds_from_ns(range->start_ns), seconds_from_ns(range->end_ns)};
        cJSON_AddItemToArray(list, cJSON_CreateDoubleArray(ends, COUNT_OF(ends)));
    }
    json_add_number_or_null(object, "clock_error_seconds",
                            seconds_from_ns(coverage->clock_error_ns),
                            coverage->clock_error_ns != NO_BOUND);
}

static void describe_node(const struct profile *profile, const struct node_row *node,
                          const struct node_coverage *coverage, cJSON *object)
{
    cJSON_AddStringToObject(object, "name", node->name);
    cJSON_AddStringToObject(object, "host", node->host);
    cJSON_AddNumberToObject(object, "gpus", node->gpus);
    cJSON_AddBoolToObject(object, "head", node->is_head);
    // A node that left in good order has given up its place, but was sampled to its end.
    bool has_left = !node->is_connected && node->is_flushed && node->counts.ticks;
    cJSON_AddBoolToObject(object, "sampled",
                          node->is_sampled || (profile->run.is_finished && has_left));
    cJSON_AddBoolToObject(object, "paused", node->is_paused);
    cJSON_AddBoolToObject(object, "connected", node->is_connected);
    cJSON_AddBoolToObject(object, "flushed", node->is_flushed);
    cJSON_AddNumberToObject(object, "samples", (double)node->counts.samples);
    cJSON_AddNumberToObject(object, "ticks", (double)node->counts.ticks);
    cJSON_AddNumberToObject(object, "late_ticks", (double)node->counts.late_ticks);
    cJSON_AddNumberToObject(object, "stack_reads", (double)node->counts.stack_reads);
    cJSON_AddNumberToObject(object, "torn_reads", (double)node->counts.torn_reads);
    cJSON_AddNumberToObject(object, "native_reads", (double)node->counts.native_reads);
    cJSON_AddNumberToObject(object, "native_misses", (double)node->counts.native_misses);
    cJSON_AddNumberToObject(object, "lost_batches", (double)node->counts.lost_batches);
    cJSON_AddNumberToObject(object, "lost_seconds", seconds_from_ns(node->counts.lost_ns));
    cJSON_AddNumberToObject(object, "events", (double)node->counts.events);
    cJSON_AddNumberToObject(object, "dropped_events", (double)node->counts.dropped_events);
    cJSON_AddNumberToObject(object, "gap_seconds", seconds_from_ns(node->counts.gap_ns));
    json_add_number_or_null(object, "lowest_rate",
                            1 / seconds_from_ns(MAX(node->counts.longest_period_ns, 1)),
                            node->counts.longest_period_ns);
    json_add_number_or_null(object, "round_trip_seconds",
                            seconds_from_ns(node->counts.round_trip_ns),
                            node->counts.round_trip_ns);
    json_add_coverage(object, coverage);
    cJSON *processes = cJSON_AddArrayToObject(object, "processes");
    add_processes(profile, node, processes);
    // As text they take much less memory.
    if (profile->nodes.count > MAX_NODES_AS_A_TREE) {
        char *text = cJSON_PrintUnformatted(processes);
        cJSON_ReplaceItemInObject(object, "processes", cJSON_CreateRaw(text));
        free(text);
    }
}

static void describe_settings(const struct run_settings *settings, cJSON *object)
{
    cJSON_AddNumberToObject(object, "rate", 1 / seconds_from_ns(MAX(settings->period_ns, 1)));
    cJSON_AddBoolToObject(object, "native", settings->native);
    json_add_number_or_null(object, "cpu_budget", settings->cpu_budget * 100,
                            settings->cpu_budget > 0);
    json_add_number_or_null(object, "nodes", (double)settings->nodes, settings->nodes >= 0);
    json_add_number_or_null(object, "sample_gpu", (double)settings->gpu_nodes,
                            settings->gpu_nodes >= 0);
    json_add_number_or_null(object, "max_targets", (double)settings->max_targets,
                            settings->max_targets >= 0);
    json_add_number_or_null(object, "rotate_seconds", seconds_from_ns(settings->rotate_ns),
                            settings->rotate_ns);
    json_add_number_or_null(object, "keep_seconds", seconds_from_ns(settings->keep_ns),
                            settings->keep_ns);
}

void summary_describe_run(const struct profile *profile, cJSON *summary)
{
    const struct run *run = &profile->run;
    bool is_paused = run->settings.is_paused;
    array_each(node, &profile->nodes)
        is_paused &= node->is_paused;
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%016" PRIx64, run->id);
    cJSON_AddStringToObject(summary, "run", text);
    cJSON_AddStringToObject(summary, "version", PROFCOORD_VERSION);
    cJSON_AddStringToObject(summary, "state",
                            run->is_finished ? "finished"
                            : is_paused      ? "paused"
                                             : "running");
    cJSON_AddStringToObject(summary, "host", run->host);
    snprintf(text, sizeof text, "%s", catalog_folder(profile));
    text_make_valid(text);
    cJSON_AddStringToObject(summary, "path", text);

    struct tm utc;
    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&(time_t){run->started_real_ns / SECOND}, &utc));
    cJSON_AddStringToObject(summary, "started", text);
    cJSON_AddNumberToObject(summary, "seconds", seconds_from_ns(run->length_ns));
    cJSON_AddNumberToObject(summary, "rate", 1 / seconds_from_ns(run->nominal_period_ns));
    describe_settings(&run->settings, cJSON_AddObjectToObject(summary, "settings"));
}

cJSON *summary_create(struct profile *profile, bool wants_causes)
{
    cJSON *summary = cJSON_CreateObject();
    summary_describe_run(profile, summary);

    struct coverage coverage;
    struct findings findings;
    coverage_init(&coverage, profile);
    profile_load_jobs(profile);
    findings_init(&findings, profile, &coverage, wants_causes);
    bool is_complete = true;
    array_each(finding, &findings.list)
        is_complete &= !(*finding)->is_loss;
    cJSON_AddBoolToObject(summary, "complete", is_complete);
    cJSON_AddItemToObject(summary, "findings", findings_to_json(&findings));
    findings_fini(&findings);

    double samples = 0;
    array_each(node, &profile->nodes)
        samples += (double)node->counts.samples;
    cJSON_AddNumberToObject(summary, "samples", samples);
    cJSON_AddNumberToObject(summary, "ray_tasks", (double)catalog_count_dashboard_tasks(profile));
    cJSON_AddNumberToObject(summary, "ray_tasks_withheld", (double)profile->run.ray_withheld);
    add_deaths(profile, cJSON_AddArrayToObject(summary, "deaths"));
    cJSON *nodes = cJSON_AddArrayToObject(summary, "nodes");
    for (size_t i = 0; i < profile->nodes.count; i++)
        describe_node(profile, &profile->nodes.items[i], &coverage.nodes[i],
                      json_add_object(nodes));
    coverage_fini(&coverage);
    return summary;
}

void summary_print_findings(const cJSON *summary)
{
    findings_print(json_field(summary, "findings"), json_text(summary, "report"), false, stderr);
}

int summary_conclude(const cJSON *summary)
{
    summary_print_findings(summary);
    return summary_log_outcome(summary);
}

int summary_log_outcome(const cJSON *summary)
{
    const cJSON *each;
    size_t sampled = 0;
    cJSON_ArrayForEach(each, json_field(summary, "nodes"))
        sampled += json_number(each, "samples") > 0;
    log_line("%.0f samples from %zu node%s in %.1f s; open %s, or the timeline in ui.perfetto.dev",
             json_number(summary, "samples"), sampled, text_plural(sampled),
             json_number(summary, "seconds"), json_text(summary, "report"));
    if (json_number(summary, "timeline_resolution_seconds") > 0)
        log_line("the timeline is thinned to a sample every %.3g s; 'profctl view' has every one",
                 json_number(summary, "timeline_resolution_seconds"));
    if (*json_text(summary, "uploaded"))
        log_line("uploaded to %s", json_text(summary, "uploaded"));
    if (*json_text(summary, "upload_error"))
        log_line(
            "cannot upload: %s; the run is on %s, and 'profctl upload %s URL' there tries again",
            json_text(summary, "upload_error"), json_text(summary, "host"),
            json_text(summary, "path"));
    return json_flag(summary, "complete") && !*json_text(summary, "upload_error") ? EXIT_DONE
                                                                                  : EXIT_INCOMPLETE;
}
