// The timeline as Chrome trace events.
#include "export/timeline.h"

#include "common/text.h"

#include <inttypes.h>

struct writer {
    FILE *stream;
    bool has_events;
};

// Leaves the event's object open.
static FILE *open_event(struct writer *writer, char phase, struct track track)
{
    fprintf(writer->stream, "%s{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u",
            writer->has_events ? ",\n" : "", phase, track.pid, track.id);
    writer->has_events = true;
    return writer->stream;
}

static void write_time(FILE *stream, const char *field, int64_t time_ns)
{
    fprintf(stream, ",\"%s\":%" PRId64, field, time_ns / MICROSECOND);
    if (time_ns % MICROSECOND)
        fprintf(stream, ".%03d", (int)(time_ns % MICROSECOND));
}

static void write_text(FILE *stream, const char *before, const char *text)
{
    fputs(before, stream);
    text_write_json(stream, text);
}

static void close_with_slice(FILE *stream, const struct slice *slice)
{
    write_text(stream, ",\"cat\":", slice->category);
    write_text(stream, ",\"name\":", slice->name);
    if (slice->link)
        fprintf(stream, ",\"bind_id\":\"0x%" PRIx64 "\",\"flow_%s\":true", slice->link,
                slice->starts_link ? "out" : "in");
    if (slice->file) {
        write_text(stream, ",\"args\":{\"file\":", slice->file);
        fprintf(stream, slice->line == NATIVE_LINE ? "}" : ",\"line\":%u}", slice->line);
    } else if (slice->details && *slice->details) {
        const char *cursor = slice->details, *opening = "";
        fputs(",\"args\":{", stream);
        for (struct label label; labels_next(&cursor, &label); opening = ",") {
            write_text(stream, opening, label.key);
            write_text(stream, ":", label.value);
        }
        putc_unlocked('}', stream);
    }
    putc_unlocked('}', stream);
}

static void write_metadata(struct writer *writer, struct track track, const char *what,
                           const char *field, const char *text)
{
    fprintf(open_event(writer, 'M', track), ",\"name\":\"%s\",\"args\":{\"%s\":", what, field);
    text_write_json(writer->stream, text);
    fputs("}}", writer->stream);
}

static void name_process(void *context, uint32_t pid, const char *name, const char *labels,
                         uint32_t order)
{
    struct track track = {pid, 0};
    write_metadata(context, track, "process_name", "name", name);
    fprintf(open_event(context, 'M', track),
            ",\"name\":\"process_sort_index\",\"args\":{\"sort_index\":%u}}", order);
    struct buffer text = {0};
    for (struct label label; labels_next(&labels, &label);)
        buffer_format(&text, "%s%s=%s", text.size ? ", " : "", label.key, label.value);
    if (text.size)
        write_metadata(context, track, "process_labels", "labels", buffer_text(&text));
    buffer_fini(&text);
}

static void name_track(void *context, struct track track, enum track_kind kind, const char *name)
{
    if (kind != TRACK_COUNTER)
        write_metadata(context, track, "thread_name", "name", name);
}

static void begin(void *context, struct track track, int64_t time_ns, const struct slice *slice)
{
    FILE *stream = open_event(context, 'B', track);
    write_time(stream, "ts", time_ns);
    close_with_slice(stream, slice);
}

static void end(void *context, struct track track, int64_t time_ns)
{
    FILE *stream = open_event(context, 'E', track);
    write_time(stream, "ts", time_ns);
    putc_unlocked('}', stream);
}

static void whole(void *context, struct track track, int64_t start_ns, int64_t end_ns,
                  const struct slice *slice)
{
    FILE *stream = open_event(context, 'X', track);
    write_time(stream, "ts", start_ns);
    write_time(stream, "dur", end_ns - start_ns);
    close_with_slice(stream, slice);
}

static void mark(void *context, uint32_t pid, int64_t time_ns, const struct slice *slice)
{
    FILE *stream = open_event(context, 'i', (struct track){pid, 0});
    write_time(stream, "ts", time_ns);
    fputs(",\"s\":\"p\"", stream);
    close_with_slice(stream, slice);
}

static void count(void *context, struct track track, int64_t time_ns, const char *name,
                  double value)
{
    FILE *stream = open_event(context, 'C', (struct track){track.pid, 0});
    write_time(stream, "ts", time_ns);
    write_text(stream, ",\"name\":", name);
    fprintf(stream, ",\"args\":{\"value\":%.2f}}", value);
}

bool export_chrome(struct profile *profile, const struct export_options *options, FILE *stream,
                   struct error *error)
{
    static const struct timeline_format format = {name_process, name_track, begin, end,
                                                  whole,        mark,       count};
    fputs("{\"traceEvents\":[\n", stream);
    bool is_whole =
        timeline_write(profile, options, &format, &(struct writer){stream, false}, error);
    fputs("\n],\"displayTimeUnit\":\"ms\"}\n", stream);
    return is_whole;
}
