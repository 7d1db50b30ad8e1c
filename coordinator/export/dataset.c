#include "export/dataset.h"

#include "common/text.h"
#include "export/downsample.h"
#include "export/gzip.h"
#include "export/summary.h"
#include "model/role.h"
#include "query/task_group.h"
#include "store/sources.h"

#include <inttypes.h>
#include <string.h>

#define MAX_TASK_KEYS 20000 // past this, a task has only its group's name
#define MAX_ATTEMPTS 10

// Only what the rows use is written, under numbers of its own.
struct writer {
    struct downsample *downsample;
    const struct profile *profile;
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

static uint32_t use_task(struct writer *writer, uint32_t name, uint32_t task_source)
{
    if (!map_get(&writer->tasks, name)) {
        const char *key = dictionary_string(&writer->profile->dictionary, name);
        uint32_t group =
            use_text(writer, task_group(key, task_source & ~TASK_SOURCE_HELPER, &writer->text));
        uint32_t row[] = {writer->tasks.count < MAX_TASK_KEYS ? use_text(writer, key) : group,
                          group};
        map_put(&writer->tasks, name, 1 + intern_add(&writer->task_rows, row, sizeof row));
    }
    return map_get(&writer->tasks, name) - 1;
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
                        use_task(writer, row->sample.task, row->sample.task_source),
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
                    use_stack(writer, row->sample.stack),
                    use_task(writer, row->sample.task, row->sample.task_source),
                    (row->to - row->from) / unit);
    close_list(writer);
}

static void write_events(struct writer *writer)
{
    open_list(writer, "events");
    array_each(event, &writer->downsample->events)
        ADD_NUMBERS(writer, event->process, event->kind,
                    use_task(writer, event->name,
                             event->kind == WIRE__EVENT_KIND__DASK_TASK ? TASK_SOURCE_DASK
                                                                        : TASK_SOURCE_RAY),
                    use_string(writer, event->details), event->start_ns / MICROSECOND,
                    (event->end_ns - event->start_ns) / MICROSECOND);
    close_list(writer);
}

static void write_series(struct writer *writer)
{
    open_list(writer, "series");
    array_each(series, &writer->downsample->series) {
        struct reading what = series->what;
        what.gauge = what.gauge == RESIDENT_MEMORY ? WIRE__GAUGE__MEMORY : what.gauge;
        const struct unit_style *style = gauge_style(what.gauge);
        buffer_truncate(&writer->text, 0);
        profile_label_gauge(writer->profile, &what, &writer->text);
        fprintf(
            next_item(writer),
            "{\"name\":\"%s\",\"unit\":\"%s\",\"node\":%u,\"process\":%d,\"limit\":%.4g,\"label\":",
            gauges[what.gauge].name, style->symbol, what.node, (int)what.process,
            (double)what.limit * style->shown_scale);
        text_write_json(writer->stream, buffer_text(&writer->text));
        open_list(writer, "values");
        for (size_t i = 0; i < writer->downsample->buckets; i++)
            fprintf(next_item(writer), series->weights[i] > 0 ? "%.3g" : "null",
                    series->weights[i] > 0
                        ? series->sums[i] / series->weights[i] * style->shown_scale
                        : 0);
        fputs("]}", writer->stream);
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
            use_string(writer, process->row.title), use_string(writer, process->row.labels));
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
        size_t size =
            recording_read_source_text(writer->profile->recording, source->text, &writer->text);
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
    for (uint32_t i = 1; i < intern_count(&used->stacks); i++)
        ADD_NUMBERS(writer, i - dictionary_stack(used, i).parent, dictionary_stack(used, i).frame);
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

static void write_json(struct downsample *downsample, const char *summary, size_t source_budget,
                       FILE *stream)
{
    struct writer writer = {downsample, downsample->profile, stream,
                            .source_budget = source_budget};
    dictionary_init(&writer.used);
    use_task(&writer, EMPTY_STRING, TASK_SOURCE_ASYNCIO);
    fprintf(stream, "{\"summary\":%s,\"from\":%.6f,\"to\":%.6f,\"isPartial\":%s", summary,
            seconds_from_ns(downsample->from_ns), seconds_from_ns(downsample->to_ns),
            downsample->profile->was_cut_short ? "true" : "false");
    write_samples(&writer);
    write_amounts(&writer, "growth", &downsample->growth, 1);
    write_amounts(&writer, "gpu", &downsample->gpu, MICROSECOND);
    write_events(&writer);
    write_series(&writer);
    write_owners(&writer);
    open_list(&writer, "sources");
    recording_read_sources(downsample->profile->recording, write_source, &writer);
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

bool dataset_write(struct profile *profile, struct dataset_limits limits, struct buffer *compressed,
                   cJSON **summary, struct error *error)
{
    struct downsample downsample;
    struct survey survey;
    survey_init(&survey, profile);
    bool is_sound =
        downsample_init(&downsample, profile, limits.rows, survey_observers(&survey), error);
    survey_conclude(&survey);
    cJSON *whole = summary_create(profile, &survey);
    char *brief = print_summary(whole);
    survey_fini(&survey);
    if (summary)
        *summary = whole;
    else
        cJSON_Delete(whole);

    for (int attempt = 0; is_sound && attempt < MAX_ATTEMPTS; attempt++) {
        buffer_truncate(compressed, 0);
        FILE *sink = buffer_open_stream(compressed);
        FILE *stream = gzip_open(sink);
        write_json(&downsample, brief, limits.bytes / 3, stream);
        fclose(stream);
        fclose(sink);
        if (compressed->size <= limits.bytes)
            break;
        downsample_shrink(&downsample);
    }
    free(brief);
    downsample_fini(&downsample);
    return is_sound && recording_check(profile->recording, error);
}
