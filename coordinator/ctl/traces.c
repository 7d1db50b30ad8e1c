#include "ctl/traces.h"

#include "common/file.h"
#include "ctl/table.h"
#include "json/json.h"
#include <string.h>

#define NAME_WIDTH 90
#define ACTIVITIES_SHOWN 2

static void add_milliseconds(struct table *table, double time_ns)
{
    table_add_cell(table, time_ns > 0 ? "%.3f" : "-", time_ns / MILLISECOND);
}

// From "function (/long/path/file.py:12)".
static const char *shorten_launcher(const char *launcher, struct arena *texts)
{
    const char *path = launcher ? strstr(launcher, " (/") : NULL;
    return path       ? arena_format(texts, "%.*s (%s", (int)(path - launcher), launcher,
                                     path_basename(path))
           : launcher ? launcher
                      : "";
}

void traces_print_ranking(const struct ranking *ranking, size_t limit)
{
    static const char *const operator_headings[] = {"SHARE",     "GPU",   "GPU-TOTAL", "CPU",
                                                    "CPU-TOTAL", "COUNT", NULL};
    static const char *const kernel_headings[] = {"SHARE", "GPU", "MEDIAN", "MAX", "COUNT", NULL};
    bool is_kernel = ranking->by == RANK_KERNEL;
    struct table table = {0};
    for (const char *const *heading = is_kernel ? kernel_headings : operator_headings; *heading;
         heading++)
        table_add_column(&table, *heading, true);
    if (is_kernel)
        table_add_column(&table, "LAUNCHED FROM", false);
    table_add_column(&table, is_kernel ? "KERNEL" : "OPERATOR", false);
    for (size_t i = 0; i < (limit ? MIN(limit, ranking->rows.count) : ranking->rows.count); i++) {
        const struct ranked *row = &ranking->rows.items[i];
        table_add_cell(&table, "%.1f%%",
                       100 * row->self[ranking->metric] / MAX(ranking->sums[ranking->metric], 1));
        add_milliseconds(&table, row->self[METRIC_GPU]);
        add_milliseconds(&table, is_kernel ? (double)row->tasks.median_ns : row->total[METRIC_GPU]);
        add_milliseconds(&table,
                         is_kernel ? (double)row->tasks.longest_ns : row->self[METRIC_TIME]);
        if (!is_kernel)
            add_milliseconds(&table, row->total[METRIC_TIME]);
        table_add_cell(&table, "%zu", row->tasks.count);
        if (is_kernel)
            table_add_cell(&table, "%.*s", NAME_WIDTH / 2,
                           shorten_launcher(row->launcher, &table.texts));
        table_add_cell(&table, "%.*s", NAME_WIDTH, row->name);
    }
    printf("Ranked by %s time in the traces, in milliseconds:\n",
           ranking->metric == METRIC_GPU ? "GPU" : "CPU");
    table_print(&table, stdout);
}

static void add_gpu(struct table *table, const cJSON *gpu)
{
    static const char *const parts[] = {"busy_seconds", "collective_seconds", "idle_seconds"};
    double seconds = 1e-12;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        seconds += json_number(gpu, parts[i]);
    table_add_cell(table, cJSON_IsNumber(json_field(gpu, "rank")) ? "%.0f" : "-",
                   json_number(gpu, "rank"));
    table_add_cell(table, "%.0f", json_number(gpu, "device"));
    table_add_cell(table, "%.3f s", seconds);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        table_add_cell(table, "%.0f%%", 100 * json_number(gpu, parts[i]) / seconds);
    struct buffer text = {0};
    const cJSON *activity = json_field(gpu, "host_while_idle")->child;
    for (int i = 0; activity && i < ACTIVITIES_SHOWN; i++, activity = activity->next)
        buffer_format(&text, "%s%.0f%% %.*s", i ? ", " : "",
                      100 * json_number(activity, "seconds") / json_number(gpu, "idle_seconds"),
                      NAME_WIDTH, json_text(activity, "name"));
    table_add_cell(table, "%s", buffer_text(&text));
    buffer_fini(&text);
}

void traces_print_gpus(const cJSON *object)
{
    static const char *const headings[] = {"RANK", "GPU", "TRACED", "BUSY", "COLLECTIVES", "IDLE"};
    const cJSON *gpus = json_field(object, "gpus"), *gpu;
    if (!cJSON_GetArraySize(gpus))
        return;
    struct table table = {0};
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        table_add_column(&table, headings[i], true);
    table_add_column(&table, "THE HOST, WHILE IT WAS IDLE", false);
    cJSON_ArrayForEach(gpu, gpus)
        add_gpu(&table, gpu);
    putchar('\n');
    table_print(&table, stdout);
}
