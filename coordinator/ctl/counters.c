#include "ctl/counters.h"

#include "common/text.h"
#include "ctl/table.h"

enum figure {
    MEAN,
    PEAK,
    LIMIT,
    TOTAL
};

struct column {
    const char *heading;
    Wire__Gauge gauge;
    enum figure figure;
};

struct sheet {
    const char *title, *owner;
    bool is_of_processes, is_of_gpus;
    struct column columns[MAX_COLUMNS]; // ends with a zeroed one; the first sorts the rows
};

static const struct sheet nodes = {
    "Nodes: means in cores, MiB/s and percent of the time stalled; memory in MiB:",
    "NODE",
    .columns = {{"CPU", WIRE__GAUGE__CPU, MEAN},
                {"OF", WIRE__GAUGE__CPU, LIMIT},
                {"PEAK-MEMORY", WIRE__GAUGE__MEMORY, PEAK},
                {"OF", WIRE__GAUGE__MEMORY, LIMIT},
                {"NET-IN", WIRE__GAUGE__NETWORK_IN, MEAN},
                {"NET-OUT", WIRE__GAUGE__NETWORK_OUT, MEAN},
                {"READ", WIRE__GAUGE__DISK_READ, MEAN},
                {"WRITE", WIRE__GAUGE__DISK_WRITE, MEAN},
                {"CPU-STALL", WIRE__GAUGE__CPU_PRESSURE, MEAN},
                {"MEM-STALL", WIRE__GAUGE__MEMORY_PRESSURE, MEAN},
                {"IO-STALL", WIRE__GAUGE__IO_PRESSURE, MEAN}},
};

static const struct sheet processes = {
    "Processes: CPU in cores, throttling in percent of its periods, disk in MiB:",
    "PROCESS",
    .is_of_processes = true,
    .columns = {{"PEAK-CPU", WIRE__GAUGE__CPU, PEAK},
                {"OF", WIRE__GAUGE__CPU, LIMIT},
                {"THROTTLED", WIRE__GAUGE__THROTTLED, MEAN},
                {"READ", WIRE__GAUGE__DISK_READ, TOTAL},
                {"WRITTEN", WIRE__GAUGE__DISK_WRITE, TOTAL}},
};

static const struct sheet gpus = {
    "GPUs: use and activity in percent, memory in MiB, power in watts:",
    "GPU",
    .is_of_gpus = true,
    .columns = {{"USE", WIRE__GAUGE__GPU_USE, MEAN},
                {"PEAK-USE", WIRE__GAUGE__GPU_USE, PEAK},
                {"SM", WIRE__GAUGE__GPU_SM_ACTIVITY, MEAN},
                {"TENSOR", WIRE__GAUGE__GPU_TENSOR_ACTIVITY, MEAN},
                {"BANDWIDTH", WIRE__GAUGE__GPU_MEMORY_BANDWIDTH, MEAN},
                {"PEAK-MEMORY", WIRE__GAUGE__GPU_MEMORY, PEAK},
                {"OF", WIRE__GAUGE__GPU_MEMORY, LIMIT},
                {"POWER", WIRE__GAUGE__GPU_POWER, MEAN},
                {"OF", WIRE__GAUGE__GPU_POWER, LIMIT}},
};

static const struct sheet processes_on_gpus = {
    "Processes on GPUs: use in percent, memory in MiB:",
    "PROCESS",
    .is_of_processes = true,
    .is_of_gpus = true,
    .columns = {{"USE", WIRE__GAUGE__GPU_USE, MEAN},
                {"PEAK-MEMORY", WIRE__GAUGE__GPU_MEMORY, PEAK}},
};

struct line {
    const struct counter_sum *first, *by_gauge[GAUGE_COUNT];
    double rank;
};
typedef ARRAY(struct line) line_list;

// Negative if there is none.
static double find_figure(const struct line *line, const struct column *column)
{
    const struct counter_sum *sum = line->by_gauge[column->gauge];
    if (!sum || (column->figure == LIMIT && !sum->limit))
        return -1;
    double figures[] = {(double)sum->mean, (double)sum->peak, (double)sum->limit,
                        (double)sum->mean * seconds_from_ns(sum->length_ns)};
    return figures[column->figure] * gauge_style(column->gauge)->shown_scale;
}

static int by_rank(const void *a, const void *b)
{
    const struct line *first = a, *second = b;
    int order = COMPARE(second->rank, first->rank);
    return order ? order : COMPARE(first->first, second->first);
}

static void list_lines(const struct profile *profile, const struct sheet *sheet, line_list *lines)
{
    struct intern keys = {0};
    array_each(sum, &profile->counters) {
        if ((sum->process != WHOLE_NODE) != sheet->is_of_processes ||
            (sum->device != EMPTY_STRING) != sheet->is_of_gpus)
            continue;
        uint32_t key[] = {sum->node, sum->process, sum->device};
        uint32_t id = intern_add(&keys, key, sizeof key);
        array_extend_to(lines, id);
        lines->items[id].first = sum;
        lines->items[id]
            .by_gauge[sum->gauge == WIRE__GAUGE__GPU_USE_BY_OTHERS ? WIRE__GAUGE__GPU_USE
                                                                   : sum->gauge] = sum;
    }
    array_each(line, lines)
        line->rank = find_figure(line, sheet->columns);
    array_sort(lines, by_rank);
    intern_fini(&keys);
}

static void add_line(const struct profile *profile, const struct sheet *sheet,
                     const struct line *line, struct table *table)
{
    for (const struct column *column = sheet->columns; column->heading; column++) {
        double figure = find_figure(line, column);
        bool is_whole = figure >= 100 || column->gauge == WIRE__GAUGE__GPU_POWER;
        table_add_cell(table, figure < 0 ? "-" : is_whole ? "%.0f" : "%.1f", figure);
    }
    struct buffer label = {0};
    if (sheet->is_of_processes)
        profile_label_process(profile, line->first->process, &label);
    else
        buffer_append_text(&label, profile->nodes.items[line->first->node].name);
    if (sheet->is_of_gpus) {
        buffer_append_text(&label, ": ");
        profile_label_gpu(profile, line->first->device, !sheet->is_of_processes, &label);
        struct label user;
        if (labels_find(dictionary_string(&profile->dictionary, line->first->device), "user",
                        &user))
            buffer_format(&label, ", by %s", user.value);
    }
    table_add_cell(table, "%s", buffer_text(&label));
    buffer_fini(&label);
}

static void print_sheet(const struct profile *profile, const struct sheet *sheet, size_t limit)
{
    line_list lines = {0};
    list_lines(profile, sheet, &lines);
    size_t shown = limit ? MIN(limit, lines.count) : lines.count;
    if (shown) {
        struct table table = {0};
        for (const struct column *column = sheet->columns; column->heading; column++)
            table_add_column(&table, column->heading, true);
        table_add_column(&table, sheet->owner, false);
        for (size_t i = 0; i < shown; i++)
            add_line(profile, sheet, &lines.items[i], &table);
        printf("\n%s\n", sheet->title);
        table_print(&table, stdout);
    }
    if (shown < lines.count)
        printf("... and %zu more; --top 0 shows all\n", lines.count - shown);
    array_fini(&lines);
}

void counters_print(const struct profile *profile, enum rank_by by, size_t limit)
{
    print_sheet(profile, by == RANK_PROCESS ? &processes : &nodes, limit);
    print_sheet(profile, by == RANK_PROCESS ? &processes_on_gpus : &gpus, limit);
}

void counters_add_json(const struct profile *profile, cJSON *array)
{
    array_each(sum, &profile->counters) {
        const struct unit_style *style = gauge_style(sum->gauge);
        cJSON *object = cJSON_CreateObject();
        cJSON_AddItemToArray(array, object);
        cJSON_AddStringToObject(object, "name", gauges[sum->gauge].name);
        cJSON_AddStringToObject(object, "node", profile->nodes.items[sum->node].name);
        if (sum->process != WHOLE_NODE)
            cJSON_AddNumberToObject(object, "pid", profile->processes.items[sum->process].row.pid);
        const char *labels = dictionary_string(&profile->dictionary, sum->device);
        cJSON *gpu = *labels ? cJSON_AddObjectToObject(object, "gpu") : NULL;
        for (struct label label; labels_next(&labels, &label);)
            cJSON_AddStringToObject(gpu, label.key, label.value);
        cJSON_AddStringToObject(object, "unit", style->name);
        cJSON_AddNumberToObject(object, "seconds", seconds_from_ns(sum->length_ns));
        cJSON_AddNumberToObject(object, "mean", (double)sum->mean * style->scale);
        cJSON_AddNumberToObject(object, "peak", (double)sum->peak * style->scale);
        if (sum->limit)
            cJSON_AddNumberToObject(object, "limit", (double)sum->limit * style->scale);
    }
}

void counters_print_engines(const struct profile *profile)
{
    double engines = 0, python = 0;
    const char *name = NULL;
    array_each(sum, &profile->counters) {
        if (sum->gauge != WIRE__GAUGE__CPU || sum->process == WHOLE_NODE)
            continue;
        const struct process_row *row = &profile->processes.items[sum->process].row;
        bool is_engine = row->role == WIRE__ROLE__ENGINE;
        *(is_engine ? &engines : &python) +=
            (double)sum->mean / PER_MILLE * seconds_from_ns(sum->length_ns);
        name = is_engine ? dictionary_string(&profile->dictionary, row->title) : name;
    }
    char printable[64];
    text_copy_printable(printable, sizeof printable, name ? name : "");
    if (name)
        printf("Python used %.1f s of CPU, and %s beside it %.1f s\n", python, printable, engines);
}
