#include "export/dataset.h"

#include "common/text.h"
#include "export/downsample.h"
#include "export/gzip.h"
#include "export/summary.h"
#include "facts/event_kinds.h"
#include "facts/task_group.h"
#include "model/role.h"
#include "query/catalog.h"
#include "query/task_stats.h"

#include <inttypes.h>
#include <string.h>

#define MAX_RUNS 20000      // past this, only the figures of each group
#define MAX_TASK_KEYS 10000 // past this, a task has only its group's name
#define MAX_ATTEMPTS 10
#define MAX_BUCKETS 1024 // of a series
#define MIN_BUCKETS 64
#define BUCKETS_OF_ALL_NODES 16384

// All that is written, but for the profile's own tables.
struct contents {
    struct profile *profile;
    struct time_range range;
    char *summary;
    struct downsample downsample;
    task_stats_list groups;
    struct task_runs runs;
    bool has_runs; // they are few enough
    size_t buckets;
};

// Only what the rows use is written, under numbers of its own.
struct writer {
    const struct contents *contents;
    const struct downsample *downsample;
    struct profile *profile;
    FILE *stream;
    size_t source_budget;
    struct dictionary used;
    struct map stacks, tasks, texts; // from the profile's ids to ours, plus 1
    struct intern task_rows;         // a key and a group
    struct buffer text;
    bool is_first; // in its list
};

static void open_list(struct writer *writer, const char *field)
{
    fprintf(writer->stream, ",\"%s\":[", field);
    writer->is_first = true;
}

static FILE *next_item(struct writer *writer)
{
    if (!writer->is_first)
        putc_unlocked(',', writer->stream);
    writer->is_first = false;
    return writer->stream;
}

static void close_list(struct writer *writer)
{
    putc_unlocked(']', writer->stream);
}

static void add_numbers(struct writer *writer, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fprintf(next_item(writer), "%" PRId64, numbers[i]);
}
#define ADD_NUMBERS(writer, ...) \
    add_numbers(writer, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

static uint32_t use_text(struct writer *writer, const char *text)
{
    return dictionary_add_string(&writer->used, text);
}

static uint32_t use_string(struct writer *writer, uint32_t id)
{
    return use_text(writer, dictionary_string(&writer->profile->dictionary, id));
}

static uint32_t use_stack(struct writer *writer, uint32_t id)
{
    if (!map_get(&writer->stacks, id))
        map_put(&writer->stacks, id,
                1 + dictionary_copy_stack(&writer->used, &writer->profile->dictionary, id));
    return map_get(&writer->stacks, id) - 1;
}

static uint32_t use_task(struct writer *writer, const char *key, const char *group)
{
    uint32_t row[2] = {0, use_text(writer, group)};
    bool has_room = intern_count(&writer->task_rows) < MAX_TASK_KEYS + MAX_RUNS ||
                    intern_find(&writer->used.strings, key, strlen(key), row);
    row[0] = has_room ? use_text(writer, key) : row[1];
    return intern_add(&writer->task_rows, row, sizeof row);
}

static uint32_t use_task_of(struct writer *writer, const struct downsample_row *row)
{
    const struct dictionary *dictionary = &writer->profile->dictionary;
    if (!map_get(&writer->tasks, row->sample.task))
        map_put(&writer->tasks, row->sample.task,
                1 + use_task(writer, dictionary_string(dictionary, row->sample.task),
                             dictionary_string(dictionary, row->group)));
    return map_get(&writer->tasks, row->sample.task) - 1;
}

static void write_samples(struct writer *writer)
{
    const struct downsample *downsample = writer->downsample;
    int64_t unit_ns = MAX(downsample->step_ns, MICROSECOND);
    fprintf(writer->stream, ",\"step\":%.9f,\"unit\":%.9f", seconds_from_ns(downsample->step_ns),
            seconds_from_ns(unit_ns));
    open_list(writer, "samples");
    array_each(rows, &downsample->threads) {
        ADD_NUMBERS(writer, rows->count);
        for (size_t i = 0; i < rows->count; i++) {
            const struct downsample_row *row = &rows->items[i];
            bool begins_task =
                row->begins_task || !i || !sample_has_same_task(row[-1].sample, row->sample);
            ADD_NUMBERS(writer, (row->from - (i ? row[-1].to : 0)) / unit_ns,
                        (row->to - row->from) / unit_ns, use_stack(writer, row->sample.stack),
                        use_task_of(writer, row),
                        row->sample.state | begins_task << 4 |
                            sample_has_own_task(row->sample) << 5);
        }
    }
    close_list(writer);
}

static void write_amounts(struct writer *writer, const char *field,
                          const struct amount_rows *amounts, int64_t unit)
{
    open_list(writer, field);
    array_each(row, &amounts->rows)
        ADD_NUMBERS(writer, row->thread, row->at_ns / MICROSECOND,
                    use_stack(writer, row->sample.stack), use_task_of(writer, row),
                    (row->to - row->from) / unit);
    close_list(writer);
}

static void write_events(struct writer *writer)
{
    open_list(writer, "events");
    array_each(event, &writer->downsample->events) {
        const char *name = dictionary_string(&writer->profile->dictionary, event->name);
        const struct event_kind *kind = event_kind(event->kind);
        ADD_NUMBERS(
            writer, event->process, event->kind,
            use_task(writer, name,
                     kind->is_task ? task_group(name, kind->task_source, &writer->text) : name),
            use_string(writer, event->details), event->time.start_ns / MICROSECOND,
            (event->time.end_ns - event->time.start_ns) / MICROSECOND);
    }
    close_list(writer);
}

static void write_runs(struct writer *writer)
{
    const struct contents *contents = writer->contents;
    open_list(writer, "groups");
    array_each(group, &contents->groups)
        ADD_NUMBERS(writer, use_string(writer, group->group), group->count,
                    group->median_ns / MICROSECOND, group->longest_ns / MICROSECOND,
                    group->suspended_ns / MICROSECOND, group->added_kib);
    close_list(writer);
    if (!contents->has_runs)
        return;
    open_list(writer, "runs");
    array_each(run, &contents->runs.list)
        if (!(run->task_source & TASK_SOURCE_HELPER))
            ADD_NUMBERS(writer, profile_meet_process(writer->profile, run->process_row),
                        use_task(writer, task_run_name(&contents->runs, run),
                                 dictionary_string(&writer->profile->dictionary, run->group)),
                        run->time.start_ns / MICROSECOND,
                        (run->time.end_ns - run->time.start_ns) / MICROSECOND,
                        MAX(task_run_suspended_ns(run), 0) / MICROSECOND,
                        MAX(run->memory.added_kib, 0));
    close_list(writer);
}

// A process's memory is the highest in each bucket, and a gauge is the mean.
static void write_one_series(struct writer *writer, const struct aggregate *sums, size_t row,
                             size_t buckets)
{
    const uint32_t *key = aggregate_key(sums, row);
    bool is_memory = sums->metrics & FIELD(RESIDENT_KIB);
    Wire__Gauge gauge = is_memory ? WIRE__GAUGE__MEMORY : key[2];
    const struct unit_style *style = gauge_style(gauge);
    buffer_truncate(&writer->text, 0);
    profile_label_gauge(writer->profile, gauge, is_memory ? EMPTY_STRING : key[3], &writer->text);
    fprintf(next_item(writer),
            "{\"name\":\"%s\",\"unit\":\"%s\",\"node\":%u,\"process\":%d,\"limit\":%.4g,\"label\":",
            gauges[gauge].name, style->symbol, key[0], (int)key[1],
            aggregate_get(sums, row, FIELD_LIMIT) * style->shown_scale);
    text_write_json(writer->stream, buffer_text(&writer->text));
    open_list(writer, "values");
    for (int64_t i = 0; i < (int64_t)buckets; i++) {
        double peak = aggregate_get_at(sums, row, i, FIELD_RESIDENT_KIB),
               length_ns = aggregate_get_at(sums, row, i, FIELD_WALL_NS);
        double mean =
            aggregate_get_at(sums, row, i, FIELD_INTEGRAL) * MILLISECOND / MAX(length_ns, 1);
        fprintf(next_item(writer), peak > 0 || length_ns > 0 ? "%.3g" : "null",
                (is_memory ? peak : mean) * style->shown_scale);
    }
    fputs("]}", writer->stream);
}

static void write_series(struct writer *writer)
{
    struct time_range range = writer->contents->range;
    struct time_grid grid = time_grid_cover(range, writer->contents->buckets);
    size_t buckets = time_grid_find(grid, range.end_ns - 1) + 1;
    const struct query queries[] = {
        {FACTS_MEMORY, .by = {BY_NODE, BY_PROCESS}, FIELD(RESIDENT_KIB) | FIELD(LIMIT), grid,
         buckets},
        {FACTS_GAUGES, .by = {BY_NODE, BY_PROCESS, BY_GAUGE, BY_DEVICE},
         FIELD(WALL_NS) | FIELD(INTEGRAL) | FIELD(LIMIT), grid, buckets},
    };
    fprintf(writer->stream, ",\"seriesFrom\":%.9f,\"seriesStep\":%.9f",
            seconds_from_ns(grid.origin_ns), seconds_from_ns(grid.step_ns));
    open_list(writer, "series");
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        struct aggregate sums;
        query_run(writer->profile, &queries[i], &sums);
        for (size_t row = 0; row < sums.count; row++)
            write_one_series(writer, &sums, row, buckets);
        aggregate_fini(&sums);
    }
    close_list(writer);
}

static void write_owners(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    open_list(writer, "processes");
    array_each(process, &profile->processes)
        ADD_NUMBERS(
            writer, process->node, process->row.pid, use_text(writer, role_name(process->row.role)),
            use_string(writer, process->row.title),
            use_text(writer, labels_without_hidden(dictionary_string(&writer->profile->dictionary,
                                                                     process->row.labels))
                                 .text));
    close_list(writer);
    open_list(writer, "threads");
    array_each(thread, &profile->threads)
        ADD_NUMBERS(writer, thread->process, thread->tid, use_string(writer, thread->name));
    close_list(writer);
}

static void write_source(void *context, const struct source *source)
{
    struct writer *writer = context;
    const struct node_row *node = profile_find_node(writer->profile, source->node);
    uint32_t path;
    if (!node || !intern_find(&writer->used.strings, source->path, strlen(source->path), &path))
        return;
    // Each text is read once, however many nodes have it.
    if (!map_get(&writer->texts, source->text)) {
        buffer_truncate(&writer->text, 0);
        size_t size = catalog_read_source_text(writer->profile, source->text, &writer->text);
        bool fits = size <= writer->source_budget;
        writer->source_budget -= fits ? size : 0;
        map_put(&writer->texts, source->text,
                1 + (fits ? use_text(writer, buffer_text(&writer->text)) : EMPTY_STRING));
    }
    ADD_NUMBERS(writer, path, node - writer->profile->nodes.items, source->pid,
                map_get(&writer->texts, source->text) - 1, use_text(writer, source->commit),
                source->has_changed);
}

static void write_tables(struct writer *writer)
{
    const struct dictionary *used = &writer->used;
    open_list(writer, "tasks");
    for (uint32_t i = 0; i < intern_count(&writer->task_rows); i++) {
        const uint32_t *row = intern_key(&writer->task_rows, i);
        ADD_NUMBERS(writer, row[0], row[1]);
    }
    close_list(writer);
    open_list(writer, "stacks");
    struct stack_classes classes = {used, .rules = &writer->profile->rules};
    for (uint32_t i = 1; i < intern_count(&used->stacks); i++)
        ADD_NUMBERS(writer, i - dictionary_stack(used, i).parent, dictionary_stack(used, i).frame,
                    stack_classes_find(&classes, i).own == i);
    stack_classes_fini(&classes);
    close_list(writer);
    open_list(writer, "frames");
    for (uint32_t i = 0; i < intern_count(&used->frames); i++) {
        struct frame frame = dictionary_frame(used, i);
        ADD_NUMBERS(writer, frame.function, frame.file,
                    frame.line == NATIVE_LINE ? -1 : (int64_t)frame.line);
    }
    close_list(writer);
    open_list(writer, "strings");
    for (uint32_t i = 0; i < intern_count(&used->strings); i++)
        text_write_json(next_item(writer), dictionary_string(used, i));
    close_list(writer);
}

static void write_json(const struct contents *contents, size_t source_budget, FILE *stream)
{
    const struct downsample *downsample = &contents->downsample;
    struct writer writer = {contents, downsample, contents->profile, stream,
                            .source_budget = source_budget};
    dictionary_init(&writer.used);
    use_task(&writer, "", "");
    fprintf(stream, "{\"summary\":%s,\"from\":%.6f,\"to\":%.6f,\"isPartial\":%s", contents->summary,
            seconds_from_ns(contents->range.start_ns), seconds_from_ns(contents->range.end_ns),
            downsample->profile->was_cut_short ? "true" : "false");
    write_runs(&writer); // first, so that each keeps its key
    write_samples(&writer);
    write_amounts(&writer, "growth", &downsample->growth, 1);
    write_amounts(&writer, "gpu", &downsample->gpu, MICROSECOND);
    write_events(&writer);
    write_series(&writer);
    write_owners(&writer);
    open_list(&writer, "sources");
    catalog_read_sources(contents->profile, write_source, &writer);
    close_list(&writer);
    write_tables(&writer);
    putc('}', stream);
    dictionary_fini(&writer.used);
    map_fini(&writer.stacks);
    map_fini(&writer.tasks);
    map_fini(&writer.texts);
    intern_fini(&writer.task_rows);
    buffer_fini(&writer.text);
}

static char *print_summary(const cJSON *whole)
{
    cJSON *summary = cJSON_Duplicate(whole, true), *node;
    cJSON_ArrayForEach(node, json_field(summary, "nodes"))
        cJSON_DeleteItemFromObjectCaseSensitive(node, "processes");
    char *text = cJSON_PrintUnformatted(summary);
    cJSON_Delete(summary);
    return text;
}

static void load_contents(struct contents *contents, size_t max_rows)
{
    struct profile *profile = contents->profile;
    struct time_range *range = &contents->range;
    *range = profile_range(profile);
    range->end_ns = MAX(MIN(range->end_ns, profile->run.length_ns), range->start_ns + MILLISECOND);
    size_t nodes = 0, runs = 0;
    array_each(node, &profile->nodes)
        nodes += node->counts.samples && profile_selects_node(profile, node);
    for (contents->buckets = MAX_BUCKETS;
         contents->buckets > MIN_BUCKETS && contents->buckets * nodes > BUCKETS_OF_ALL_NODES;)
        contents->buckets /= 2;
    downsample_init(&contents->downsample, profile, *range, max_rows);

    // Rollups do not count asyncio's tasks, so a very long run's page does without.
    task_stats_collect(profile, RUN_TIMES, !contents->downsample.has_rough_amounts,
                       &contents->groups);
    array_each(group, &contents->groups)
        runs += group->count;
    contents->has_runs = runs <= MAX_RUNS;
    if (runs && contents->has_runs)
        query_intervals(profile, (struct filter){0}, RUN_TIMES, &contents->runs);
}

bool dataset_write(struct profile *profile, struct dataset_limits limits, struct buffer *compressed,
                   cJSON **summary, struct error *error)
{
    struct contents contents = {.profile = profile};
    load_contents(&contents, limits.rows);
    cJSON *whole = summary_create(profile, true);
    contents.summary = print_summary(whole);
    if (summary)
        *summary = whole;
    else
        cJSON_Delete(whole);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        buffer_truncate(compressed, 0);
        FILE *sink = buffer_open_stream(compressed);
        FILE *stream = gzip_open(sink);
        write_json(&contents, limits.bytes / 3, stream);
        fclose(stream);
        fclose(sink);
        if (compressed->size <= limits.bytes)
            break;
        downsample_shrink(&contents.downsample);
        contents.buckets = MAX(contents.buckets / 2, 2);
        contents.has_runs &= contents.runs.list.count <= contents.downsample.limit;
    }
    free(contents.summary);
    downsample_fini(&contents.downsample);
    array_fini(&contents.groups);
    task_runs_fini(&contents.runs);
    return profile_check(profile, error);
}
