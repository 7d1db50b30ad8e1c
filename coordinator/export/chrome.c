// The merged timeline, as Chrome trace events: a track for each thread, on which a call that lasts
// through many samples is one slice. Its task is the outermost slice, and what the thread was
// doing, if not running Python, the innermost. Each process also has its memory, exact events and
// death.
#include "export/lanes.h"

#include "analysis/deaths.h"
#include "analysis/ray_calls.h"
#include "common/text.h"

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
    struct trace trace;
    struct lanes lanes;
    ARRAY(struct track) tracks;     // by thread
    ARRAY(struct plateau) plateaus; // the last shown of each process
};

static void begin_on_thread(struct writer *writer, char phase, uint32_t thread, int64_t time_ns)
{
    trace_begin(&writer->trace, phase, writer->trace.profile->threads.items[thread].process,
                thread);
    trace_time(&writer->trace, "ts", time_ns);
}

static void close_slices(struct writer *writer, uint32_t thread, size_t keep, int64_t time_ns)
{
    for (struct track *track = &writer->tracks.items[thread]; track->open.count > keep;
         track->open.count--) {
        begin_on_thread(writer, 'E', thread, time_ns);
        trace_end(&writer->trace);
    }
}

static void describe_slice(struct trace *trace, struct slice slice, uint32_t line)
{
    const struct dictionary *dictionary = &trace->profile->dictionary;
    if (slice.kind == SLICE_STATE) {
        fprintf(trace->stream, ",\"cat\":\"state\",\"name\":\"[%s]\"", state_name(slice.name));
        return;
    }
    const char *name = dictionary_string(dictionary, slice.name),
               *file = dictionary_string(dictionary, slice.file);
    const char *ray_call = ray_call_name(name, file);
    trace_text(trace, "cat",
               slice.kind == SLICE_TASK ? "task"
               : ray_call               ? "ray.call"
               : line == NATIVE_LINE    ? "native"
                                        : "python");
    trace_text(trace, "name", ray_call ? ray_call : name);
    if (*file) {
        fputs(",\"args\":{\"file\":", trace->stream);
        text_write_json(trace->stream, file);
        fprintf(trace->stream, line == NATIVE_LINE ? "}" : ",\"line\":%u}", line);
    }
}

// Keeps the slice at `depth` if it is this one, and else opens this one in its place.
static void show(struct writer *writer, uint32_t thread, size_t depth, struct slice slice,
                 uint32_t line, int64_t time_ns)
{
    struct track *track = &writer->tracks.items[thread];
    const struct slice *open = depth < track->open.count ? &track->open.items[depth] : NULL;
    if (open && open->kind == slice.kind && open->name == slice.name && open->file == slice.file)
        return;
    close_slices(writer, thread, depth, time_ns);
    array_push(&track->open, slice);
    begin_on_thread(writer, 'B', thread, time_ns);
    describe_slice(&writer->trace, slice, line);
    trace_end(&writer->trace);
}

static void observe(void *context, const struct observation *seen)
{
    struct writer *writer = context;
    const struct profile *profile = writer->trace.profile;
    int64_t start_ns = trace_round_up(&writer->trace, seen->start_ns);
    int64_t end_ns = trace_round_up(&writer->trace, seen->end_ns);
    array_extend_to(&writer->tracks, seen->thread);
    struct track *track = &writer->tracks.items[seen->thread];
    if ((seen->begins_task && seen->sample.bond != BOND_ASYNCIO) ||
        start_ns - track->end_ns > profile->run.nominal_period_ns / 2 + SEAM_NS)
        close_slices(writer, seen->thread, 0, track->end_ns);
    if (end_ns <= MAX(start_ns, track->end_ns))
        return;
    start_ns = track->open.count ? track->end_ns : MAX(start_ns, track->end_ns);
    track->end_ns = end_ns;

    uint32_t frames[MAX_STACK_DEPTH];
    size_t depth = 0, count = dictionary_unwind(&profile->dictionary, seen->sample.stack, frames);
    if (seen->sample.task != EMPTY_STRING &&
        (seen->sample.bond != BOND_ASYNCIO || writer->trace.options->groups & GROUP_TASK))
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

static void write_memory(struct trace *trace, uint32_t process, int64_t time_ns,
                         struct residency residency)
{
    trace_begin(trace, 'C', process, 0);
    trace_time(trace, "ts", time_ns);
    fprintf(trace->stream, ",\"name\":\"memory (MiB)\",\"args\":{\"private\":%.1f,\"shared\":%.1f",
            (double)residency.private_kib / KIB, (double)residency.shared_kib / KIB);
    if (residency.limit_kib)
        fprintf(trace->stream, ",\"limit\":%.1f", (double)residency.limit_kib / KIB);
    fputs("}}", trace->stream);
}

// A counter would otherwise keep its last value to the end of the run.
static void end_memory(struct trace *trace, const struct plateau *last)
{
    if (last->end_ns)
        write_memory(trace, last->process, last->end_ns,
                     (struct residency){.limit_kib = last->residency.limit_kib});
}

static void add_plateau(void *context, const struct plateau *plateau)
{
    struct writer *writer = context;
    struct trace *trace = &writer->trace;
    array_extend_to(&writer->plateaus, plateau->process);
    struct plateau *last = &writer->plateaus.items[plateau->process];
    int64_t start_ns = trace_round_up(trace, plateau->start_ns),
            end_ns = trace_round_up(trace, plateau->end_ns);
    if (end_ns <= start_ns)
        return;
    if (start_ns - last->end_ns > SECOND)
        end_memory(trace, last);
    write_memory(trace, plateau->process, start_ns, plateau->residency);
    *last = (struct plateau){plateau->process, plateau->residency, start_ns, end_ns};
}

static void write_counter(struct trace *trace, const struct reading *reading, int64_t time_ns,
                          int64_t value)
{
    const struct unit_style *style = gauge_style(reading->gauge);
    struct buffer name = {0};
    profile_label_gauge(trace->profile, reading, &name);
    buffer_format(&name, " (%s)", style->symbol);
    trace_begin(
        trace, 'C',
        reading->process == WHOLE_NODE ? FIRST_NODE_PROCESS + reading->node : reading->process, 0);
    trace_time(trace, "ts", time_ns);
    trace_text(trace, "name", buffer_text(&name));
    fprintf(trace->stream, ",\"args\":{\"value\":%.2f}}", (double)value * style->shown_scale);
    buffer_fini(&name);
}

static void add_reading(void *context, const struct reading *reading)
{
    write_counter(&((struct writer *)context)->trace, reading, reading->start_ns, reading->value);
}

static void add_event(void *context, const struct event *event)
{
    struct writer *writer = context;
    // Thinning keeps what a sample of that period could have met.
    int64_t resolution_ns = writer->trace.options->resolution_ns;
    bool is_rays = event->kind >= WIRE__EVENT_KIND__RAY_TASK;
    if (!resolution_ns || is_rays ||
        trace_round_up(&writer->trace, event->start_ns) <= event->end_ns)
        lanes_add(&writer->lanes, event);
}

static void write_deaths(struct trace *trace)
{
    struct deaths deaths;
    deaths_init(&deaths, trace->profile);
    struct buffer name = {0};
    array_each(death, &deaths.list) {
        uint32_t process;
        if (!deaths_find_process(trace->profile, death, &process))
            continue;
        buffer_truncate(&name, 0);
        death_describe_cause(death, &name);
        trace_begin(trace, 'i', process, 0);
        trace_time(trace, "ts", MAX(death->time_ns, 0));
        trace_text(trace, "s", "p");
        trace_text(trace, "cat", "death");
        trace_text(trace, "name", buffer_text(&name));
        trace_end(trace);
    }
    buffer_fini(&name);
    deaths_fini(&deaths);
}

static void finish_tracks(struct writer *writer)
{
    const struct profile *profile = writer->trace.profile;
    struct buffer label = {0};
    for (uint32_t thread = 0; thread < writer->tracks.count; thread++) {
        struct track *track = &writer->tracks.items[thread];
        close_slices(writer, thread, 0, track->end_ns);
        array_fini(&track->open);
        buffer_truncate(&label, 0);
        profile_label_thread(profile, thread, &label);
        if (track->end_ns)
            trace_name_track(&writer->trace, profile->threads.items[thread].process, thread,
                             buffer_text(&label));
    }
    buffer_fini(&label);
    array_fini(&writer->tracks);
    array_each(last, &writer->plateaus)
        end_memory(&writer->trace, last);
    array_fini(&writer->plateaus);
}

bool export_chrome(struct profile *profile, const struct export_options *options, FILE *stream,
                   struct error *error)
{
    struct writer writer = {.trace = {profile, options, stream, .has_events = false},
                            .lanes.trace = &writer.trace};
    fputs("{\"traceEvents\":[\n", stream);
    bool scanned = profile_scan(
        profile,
        &(struct observers){&writer, true, observe, add_plateau, add_event, add_reading, NULL},
        error);
    finish_tracks(&writer);
    lanes_conclude(&writer.lanes);
    write_deaths(&writer.trace);
    trace_conclude(&writer.trace);
    fputs("\n],\"displayTimeUnit\":\"ms\"}\n", stream);
    return scanned;
}
