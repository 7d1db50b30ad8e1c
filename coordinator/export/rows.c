#include "export/rows.h"

#include "common/text.h"
#include "model/role.h"
#include "query/intervals.h"
#include "query/scan.h"

#include <inttypes.h>

const char *const row_kind_names[] = {"samples", "tasks", "counters", NULL};

struct writer {
    struct profile *profile;
    FILE *stream;
    struct map stack_numbers; // plus 1
    struct buffer text;
};

static void add_text(struct writer *writer, const char *field, const char *text)
{
    if (!*text)
        return;
    fprintf(writer->stream, ",\"%s\":", field);
    text_write_json(writer->stream, text);
}

static void add_string(struct writer *writer, const char *field, uint32_t string)
{
    add_text(writer, field, dictionary_string(&writer->profile->dictionary, string));
}

static void add_integer(struct writer *writer, const char *field, int64_t value)
{
    fprintf(writer->stream, ",\"%s\":%" PRId64, field, value);
}

// Printing a double would take most of the time.
static void add_seconds(struct writer *writer, const char *field, int64_t time_ns)
{
    if (time_ns != UNMEASURED)
        fprintf(writer->stream, ",\"%s\":%s%" PRId64 ".%06" PRId64, field, time_ns < 0 ? "-" : "",
                imaxabs(time_ns) / SECOND, imaxabs(time_ns) % SECOND / MICROSECOND);
}

static void add_memory(struct writer *writer, const char *field, int64_t kib)
{
    if (kib != UNMEASURED)
        add_integer(writer, field, kib * (int64_t)KIB);
}

static void begin_row(struct writer *writer, uint32_t node, uint32_t process, int64_t start_ns,
                      int64_t length_ns)
{
    fputs("{\"node\":", writer->stream);
    text_write_json(writer->stream, writer->profile->nodes.items[node].name);
    if (process != WHOLE_NODE) {
        add_integer(writer, "pid", writer->profile->processes.items[process].row.pid);
        add_text(writer, "role", role_name(writer->profile->processes.items[process].row.role));
    }
    add_seconds(writer, "start", start_ns);
    add_seconds(writer, "seconds", length_ns);
}

static void begin_process_row(struct writer *writer, uint32_t process, int64_t start_ns,
                              int64_t length_ns)
{
    begin_row(writer, writer->profile->processes.items[process].node, process, start_ns, length_ns);
}

static void describe_stack(struct writer *writer, uint32_t stack)
{
    const struct dictionary *dictionary = &writer->profile->dictionary;
    uint32_t frames[MAX_STACK_DEPTH],
        own = stack_classes_find(&writer->profile->sites.classes, stack).own;
    size_t depth = dictionary_unwind(dictionary, stack, frames);
    fputs(",\"stack\":[", writer->stream);
    for (size_t i = 0; i < depth; i++) {
        buffer_truncate(&writer->text, 0);
        dictionary_describe_frame(dictionary, frames[i], &writer->text);
        fputs(i ? "," : "", writer->stream);
        text_write_json(writer->stream, buffer_text(&writer->text));
    }
    putc(']', writer->stream);
    if (own) {
        struct frame frame = dictionary_frame(dictionary, dictionary_stack(dictionary, own).frame);
        add_string(writer, "function", frame.function);
        add_string(writer, "file", frame.file);
        add_integer(writer, "line", frame.line);
    }
}

static void write_sample(void *context, const struct observation *seen)
{
    struct writer *writer = context;
    const struct profile_thread *thread = &writer->profile->threads.items[seen->thread];
    if (!seen->weight_ns && !seen->growth_kib)
        return;
    begin_process_row(writer, thread->process, seen->time.start_ns, seen->weight_ns);
    add_integer(writer, "tid", thread->tid);
    add_string(writer, "thread", thread->name);
    add_string(writer, "task", seen->sample.task);
    add_string(writer, "task_group", seen->group);
    add_text(writer, "state", state_name(seen->sample.state));
    add_integer(writer, "growth_bytes", seen->growth_kib * (int64_t)KIB);
    if (!map_get(&writer->stack_numbers, seen->sample.stack)) {
        map_put(&writer->stack_numbers, seen->sample.stack, writer->stack_numbers.count + 1);
        describe_stack(writer, seen->sample.stack);
    }
    add_integer(writer, "stack_number",
                (int64_t)map_get(&writer->stack_numbers, seen->sample.stack) - 1);
    fputs("}\n", writer->stream);
}

static void write_reading(void *context, const struct reading *reading)
{
    struct writer *writer = context;
    const struct unit_style *style = gauge_style(reading->gauge);
    struct label index;
    begin_row(writer, reading->node, reading->process, reading->start_ns,
              reading->end_ns - reading->start_ns);
    add_text(writer, "name", gauges[reading->gauge].name);
    if (labels_find(dictionary_string(&writer->profile->dictionary, reading->device), "index",
                    &index))
        add_text(writer, "gpu", index.value);
    add_text(writer, "unit", style->name);
    if (reading->limit)
        fprintf(writer->stream, ",\"limit\":%.15g", (double)reading->limit * style->scale);
    fprintf(writer->stream, ",\"value\":%.15g}\n", (double)reading->value * style->scale);
}

static void write_rss(void *context, uint32_t process, struct time_range time, struct rss rss)
{
    const struct profile *profile = ((struct writer *)context)->profile;
    write_reading(context,
                  &(struct reading){WIRE__GAUGE__MEMORY, profile->processes.items[process].node,
                                    process, EMPTY_STRING, time.start_ns, time.end_ns,
                                    rss_total_kib(rss), rss.limit_kib});
}

static void write_samples(struct writer *writer)
{
    profile_scan(writer->profile, &(struct scan){.context = writer, write_sample});
}

static void write_tasks(struct writer *writer)
{
    struct task_runs runs;
    query_intervals(writer->profile, (struct filter){0}, RUN_USAGE, &runs);
    array_each(run, &runs.list) {
        begin_process_row(writer, profile_meet_process(writer->profile, run->process_row),
                          run->time.start_ns, run->time.end_ns - run->time.start_ns);
        add_text(writer, "task", task_run_name(&runs, run));
        add_string(writer, "task_group", run->group);
        add_text(writer, "source", task_run_origin(run));
        add_seconds(writer, "cpu_seconds", run->cpu_ns);
        add_memory(writer, "min_memory_bytes", run->min_kib);
        add_memory(writer, "max_memory_bytes", run->max_kib);
        add_memory(writer, "added_memory_bytes", run->memory.added_kib);
        add_integer(writer, "overlapping_tasks", (int64_t)run->overlaps);
        add_seconds(writer, "gpu_seconds", run->gpu_ns);
        add_memory(writer, "max_gpu_memory_bytes", run->gpu_kib);
        add_seconds(writer, "suspended_seconds", task_run_suspended_ns(run));
        fputs("}\n", writer->stream);
    }
    task_runs_fini(&runs);
}

static void write_counters(struct writer *writer)
{
    profile_scan(writer->profile,
                 &(struct scan){.context = writer, .rss = write_rss, write_reading});
}

bool rows_write(struct profile *profile, int kind, FILE *stream, struct error *error)
{
    static void (*const writers[])(struct writer *) = {write_samples, write_tasks, write_counters};
    struct writer writer = {profile, stream, .text = {0}};
    writers[kind](&writer);
    map_fini(&writer.stack_numbers);
    buffer_fini(&writer.text);
    return profile_check(profile, error);
}
