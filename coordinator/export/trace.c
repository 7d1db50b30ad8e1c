#include "export/trace.h"

#include "common/text.h"

#include <inttypes.h>

// The format knows no hosts, and readers take a tid for unique, so both ids are our own. A tid
// that equals a pid would be taken for that process's main thread.
void trace_begin(struct trace *trace, char phase, uint32_t process, uint32_t track)
{
    fprintf(trace->stream, "%s{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u", trace->has_events ? ",\n" : "",
            phase, 2 * process + 1, 2 * track + 2);
    trace->has_events = true;
    if (process >= FIRST_NODE_PROCESS)
        return;
    array_extend_to(&trace->has_process, process);
    trace->has_process.items[process] = true;
}

void trace_time(struct trace *trace, const char *field, int64_t time_ns)
{
    fprintf(trace->stream, ",\"%s\":%" PRId64, field, time_ns / MICROSECOND);
    if (time_ns % MICROSECOND)
        fprintf(trace->stream, ".%03d", (int)(time_ns % MICROSECOND));
}

void trace_text(struct trace *trace, const char *field, const char *text)
{
    fprintf(trace->stream, ",\"%s\":", field);
    text_write_json(trace->stream, text);
}

void trace_args(struct trace *trace, const char *labels)
{
    if (!*labels)
        return;
    const char *opening = ",\"args\":{";
    for (struct label label; labels_next(&labels, &label); opening = ",") {
        fputs(opening, trace->stream);
        text_write_json(trace->stream, label.key);
        putc_unlocked(':', trace->stream);
        text_write_json(trace->stream, label.value);
    }
    putc_unlocked('}', trace->stream);
}

void trace_end(struct trace *trace)
{
    putc_unlocked('}', trace->stream);
}

static void write_metadata(struct trace *trace, uint32_t process, uint32_t track, const char *what,
                           const char *field, const char *text)
{
    trace_begin(trace, 'M', process, track);
    fprintf(trace->stream, ",\"name\":\"%s\",\"args\":{\"%s\":", what, field);
    text_write_json(trace->stream, text);
    fputs("}}", trace->stream);
}

void trace_name_track(struct trace *trace, uint32_t process, uint32_t track, const char *name)
{
    write_metadata(trace, process, track, "thread_name", "name", name);
}

static void name_process(struct trace *trace, uint32_t index, struct buffer *text)
{
    const struct profile_process *process = &trace->profile->processes.items[index];
    buffer_truncate(text, 0);
    profile_label_process(trace->profile, index, text);
    write_metadata(trace, index, 0, "process_name", "name", buffer_text(text));
    trace_begin(trace, 'M', index, 0);
    fprintf(trace->stream, ",\"name\":\"process_sort_index\",\"args\":{\"sort_index\":%u}}",
            process->node);

    buffer_truncate(text, 0);
    const char *labels = dictionary_string(&trace->profile->dictionary, process->row.labels);
    for (struct label label; labels_next(&labels, &label);)
        buffer_format(text, "%s%s=%s", text->size ? ", " : "", label.key, label.value);
    if (text->size)
        write_metadata(trace, index, 0, "process_labels", "labels", buffer_text(text));
}

void trace_conclude(struct trace *trace)
{
    struct buffer text = {0};
    for (uint32_t i = 0; i < trace->has_process.count; i++)
        if (trace->has_process.items[i])
            name_process(trace, i, &text);
    buffer_fini(&text);
    array_fini(&trace->has_process);
}

int64_t trace_round_up(const struct trace *trace, int64_t time_ns)
{
    int64_t step_ns = MAX(trace->options->resolution_ns, MICROSECOND);
    return (time_ns + step_ns - 1) / step_ns * step_ns;
}
