// The merged timeline, as Chrome trace events: a track for each thread, on which a call that lasts
// through many samples is one slice. What the thread was doing, if not running Python, is the
// innermost slice.
#include "export/export.h"

#include "common/text.h"

#include <inttypes.h>

enum slice_kind {
    SLICE_TASK,
    SLICE_CALL,
    SLICE_STATE
};

struct slice {
    enum slice_kind kind;
    uint32_t name, file; // strings, or a state
};

struct track {
    ARRAY(struct slice) open;
    int64_t end_ns;
};

struct writer {
    const struct profile *profile;
    const struct export_options *options;
    FILE *stream;
    ARRAY(struct track) tracks; // by thread
    bool has_events;
};

// The format knows no hosts, and readers take a tid for unique, so both ids are our own. A tid
// that equals a pid would be taken for that process's main thread.
static void begin_event(struct writer *writer, char phase, uint32_t process, uint32_t thread)
{
    fprintf(writer->stream, "%s{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u",
            writer->has_events ? ",\n" : "", phase, 2 * process + 1, 2 * thread + 2);
    writer->has_events = true;
}

static void begin_timed_event(struct writer *writer, char phase, uint32_t thread, int64_t time_ns)
{
    begin_event(writer, phase, writer->profile->threads.items[thread].process, thread);
    fprintf(writer->stream, ",\"ts\":%" PRId64, time_ns / MICROSECOND);
}

static void close_slices(struct writer *writer, uint32_t thread, size_t keep, int64_t time_ns)
{
    for (struct track *track = &writer->tracks.items[thread]; track->open.count > keep;
         track->open.count--) {
        begin_timed_event(writer, 'E', thread, time_ns);
        putc_unlocked('}', writer->stream);
    }
}

// Keeps the slice at `depth` if it is this one, and else opens this one in its place.
static void show(struct writer *writer, uint32_t thread, size_t depth, struct slice slice,
                 uint32_t line, int64_t time_ns)
{
    const struct dictionary *dictionary = &writer->profile->dictionary;
    struct track *track = &writer->tracks.items[thread];
    const struct slice *open = depth < track->open.count ? &track->open.items[depth] : NULL;
    if (open && open->kind == slice.kind && open->name == slice.name && open->file == slice.file)
        return;
    close_slices(writer, thread, depth, time_ns);
    array_push(&track->open, slice);

    begin_timed_event(writer, 'B', thread, time_ns);
    if (slice.kind == SLICE_STATE) {
        fprintf(writer->stream, ",\"cat\":\"state\",\"name\":\"[%s]\"}", state_name(slice.name));
        return;
    }
    fprintf(writer->stream,
            ",\"cat\":\"%s\",\"name\":", slice.kind == SLICE_TASK ? "task" : "python");
    text_write_json(writer->stream, dictionary_string(dictionary, slice.name));
    if (slice.file != EMPTY_STRING) {
        fputs(",\"args\":{\"file\":", writer->stream);
        text_write_json(writer->stream, dictionary_string(dictionary, slice.file));
        fprintf(writer->stream, ",\"line\":%u}", line);
    }
    putc_unlocked('}', writer->stream);
}

static int64_t round_up(int64_t time_ns, int64_t step_ns)
{
    return step_ns ? (time_ns + step_ns - 1) / step_ns * step_ns : time_ns;
}

static void observe(void *context, const struct observation *seen)
{
    struct writer *writer = context;
    const struct profile *profile = writer->profile;
    int64_t start_ns = round_up(seen->start_ns, writer->options->resolution_ns);
    int64_t end_ns = round_up(seen->start_ns + seen->weight_ns, writer->options->resolution_ns);
    array_extend_to(&writer->tracks, seen->thread);
    struct track *track = &writer->tracks.items[seen->thread];
    if (end_ns <= MAX(start_ns, track->end_ns))
        return;
    // Clock corrections open slivers between spans, which are no gaps in the samples.
    if (start_ns - track->end_ns > profile->run.nominal_period_ns / 2 + seen->weight_ns / 1000)
        close_slices(writer, seen->thread, 0, track->end_ns);
    start_ns = track->open.count ? track->end_ns : MAX(start_ns, track->end_ns);
    track->end_ns = end_ns;

    uint32_t frames[MAX_STACK_DEPTH];
    size_t depth = 0, count = dictionary_unwind(&profile->dictionary, seen->sample.stack, frames);
    if (writer->options->groups & GROUP_TASK && seen->sample.task != EMPTY_STRING)
        show(writer, seen->thread, depth++, (struct slice){SLICE_TASK, seen->sample.task, 0}, 0,
             start_ns);
    for (size_t i = 0; i < count; i++) {
        struct frame frame = dictionary_frame(&profile->dictionary, frames[i]);
        show(writer, seen->thread, depth++, (struct slice){SLICE_CALL, frame.function, frame.file},
             frame.line, start_ns);
    }
    if (seen->sample.state != STATE_PYTHON)
        show(writer, seen->thread, depth++, (struct slice){SLICE_STATE, seen->sample.state, 0}, 0,
             start_ns);
    close_slices(writer, seen->thread, depth, start_ns);
}

static void write_label(struct writer *writer, const char *what, uint32_t thread,
                        struct buffer *label)
{
    begin_event(writer, 'M', writer->profile->threads.items[thread].process, thread);
    fprintf(writer->stream, ",\"name\":\"%s\",\"args\":{\"name\":", what);
    text_write_json(writer->stream, buffer_text(label));
    fputs("}}", writer->stream);
    buffer_truncate(label, 0);
}

static void finish_tracks(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    struct buffer label = {0};
    bool *is_labelled = allocate(profile->processes.count, sizeof *is_labelled);
    for (uint32_t thread = 0; thread < writer->tracks.count; thread++) {
        struct track *track = &writer->tracks.items[thread];
        uint32_t process = profile->threads.items[thread].process;
        close_slices(writer, thread, 0, track->end_ns);
        array_fini(&track->open);
        if (!track->end_ns)
            continue;
        profile_label_thread(profile, thread, &label);
        write_label(writer, "thread_name", thread, &label);
        if (is_labelled[process])
            continue;
        is_labelled[process] = true;
        profile_label_process(profile, process, &label);
        write_label(writer, "process_name", thread, &label);
        begin_event(writer, 'M', process, thread);
        fprintf(writer->stream, ",\"name\":\"process_sort_index\",\"args\":{\"sort_index\":%u}}",
                profile->processes.items[process].node);
    }
    free(is_labelled);
    buffer_fini(&label);
}

bool export_chrome(struct profile *profile, const struct export_options *options, FILE *stream,
                   struct error *error)
{
    struct writer writer = {.profile = profile, .options = options, .stream = stream};
    fputs("{\"traceEvents\":[\n", stream);
    bool scanned = profile_scan(profile, true, observe, &writer, error);
    finish_tracks(&writer);
    fputs("\n],\"displayTimeUnit\":\"ms\"}\n", stream);
    array_fini(&writer.tracks);
    return scanned;
}
