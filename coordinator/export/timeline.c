#include "export/timeline.h"

#include "export/curves.h"
#include "export/lanes.h"
#include "export/ray_calls.h"
#include "query/deaths.h"

#define NO_FILE UINT32_MAX
#define FRAMES_AT_EACH_END 250 // Perfetto drops slices past a depth of 512

// With NO_FILE it is a task, or else a state.
struct open_slice {
    uint32_t name, file;
    bool is_state;
};

struct strip {
    uint32_t number, name; // of its track, and as that was named
    struct track track;
    ARRAY(struct open_slice) open;
    int64_t end_ns;
};

struct writer {
    struct tracks tracks;
    struct lanes lanes;
    struct curves curves;
    ARRAY(struct strip) strips; // by thread
    uint32_t cut_marker;
};

static void name_strip(struct tracks *tracks, struct strip *strip, uint32_t thread)
{
    strip->name = tracks->profile->threads.items[thread].name;
    buffer_truncate(&tracks->text, 0);
    profile_label_thread(tracks->profile, thread, &tracks->text);
    tracks_name(tracks, strip->number, buffer_text(&tracks->text));
}

static void begin_strip(struct tracks *tracks, struct strip *strip, uint32_t thread)
{
    bool is_new;
    uint32_t pid = tracks_pid_of_process(tracks, tracks->profile->threads.items[thread].process);
    strip->number = tracks_find(tracks, (struct track_key){pid, TRACK_THREAD, {thread}}, &is_new);
    strip->track = tracks_get(tracks, strip->number);
    name_strip(tracks, strip, thread);
}

static void close_slices(const struct tracks *tracks, struct strip *strip, size_t keep,
                         int64_t time_ns)
{
    for (; strip->open.count > keep; strip->open.count--)
        tracks->format->end(tracks->context, strip->track, time_ns);
}

static struct slice describe(const struct dictionary *dictionary, struct open_slice slice,
                             uint32_t line)
{
    if (slice.is_state)
        return (struct slice){"state", .name = state_marker(slice.name)};
    const char *name = dictionary_string(dictionary, slice.name);
    if (slice.file == NO_FILE)
        return (struct slice){"task", .name = name};
    const char *file = dictionary_string(dictionary, slice.file),
               *ray_call = ray_call_name(name, file);
    return (struct slice){ray_call              ? "ray.call"
                          : line == NATIVE_LINE ? "native"
                                                : "python",
                          ray_call ? ray_call : name, *file ? file : NULL, .line = line};
}

// Keeps the slice at `depth` if it is this one, and else opens this one in its place.
static void show(const struct tracks *tracks, struct strip *strip, size_t depth,
                 struct open_slice slice, uint32_t line, int64_t time_ns)
{
    const struct open_slice *open = depth < strip->open.count ? &strip->open.items[depth] : NULL;
    if (open && open->name == slice.name && open->file == slice.file &&
        open->is_state == slice.is_state)
        return;
    close_slices(tracks, strip, depth, time_ns);
    array_push(&strip->open, slice);
    struct slice described = describe(&tracks->profile->dictionary, slice, line);
    tracks->format->begin(tracks->context, strip->track, time_ns, &described);
}

static void add_sample(void *context, const struct observation *seen)
{
    struct writer *writer = context;
    struct tracks *tracks = &writer->tracks;
    const struct profile *profile = tracks->profile;
    int64_t start_ns = export_round_up(tracks->options, seen->time.start_ns);
    int64_t end_ns = export_round_up(tracks->options, seen->time.end_ns);
    array_extend_to(&writer->strips, seen->thread);
    struct strip *strip = &writer->strips.items[seen->thread];
    if ((seen->begins_task && seen->sample.task_source != TASK_SOURCE_ASYNCIO) ||
        start_ns - strip->end_ns > profile->run.nominal_period_ns / 2 + SEAM_NS)
        close_slices(tracks, strip, 0, strip->end_ns);
    if (end_ns <= MAX(start_ns, strip->end_ns))
        return;
    if (!strip->end_ns)
        begin_strip(tracks, strip, seen->thread);
    start_ns = strip->open.count ? strip->end_ns : MAX(start_ns, strip->end_ns);
    strip->end_ns = end_ns;

    uint32_t frames[MAX_STACK_DEPTH];
    size_t depth = 0, count = dictionary_unwind(&profile->dictionary, seen->sample.stack, frames);
    if (seen->sample.task != EMPTY_STRING &&
        (seen->sample.task_source != TASK_SOURCE_ASYNCIO || tracks->options->groups & GROUP_TASK))
        show(tracks, strip, depth++, (struct open_slice){seen->sample.task, NO_FILE, false}, 0,
             start_ns);
    for (size_t i = 0; i < count; i++) {
        struct frame frame = dictionary_frame(&profile->dictionary, frames[i]);
        if (i == FRAMES_AT_EACH_END && count > 2 * FRAMES_AT_EACH_END + 1) {
            frame = (struct frame){.function = writer->cut_marker};
            i = count - FRAMES_AT_EACH_END - 1;
        }
        show(tracks, strip, depth++, (struct open_slice){frame.function, frame.file, false},
             frame.line, start_ns);
    }
    if (seen->sample.state != STATE_PYTHON)
        show(tracks, strip, depth++, (struct open_slice){seen->sample.state, NO_FILE, true}, 0,
             start_ns);
    close_slices(tracks, strip, depth, start_ns);
}

static void add_rss(void *context, uint32_t process, struct time_range time, struct rss rss)
{
    curves_add_rss(&((struct writer *)context)->curves, process, time, rss);
}

static void add_reading(void *context, const struct reading *reading)
{
    curves_add_reading(&((struct writer *)context)->curves, reading);
}

static void add_event(void *context, const struct event *event)
{
    lanes_add(&((struct writer *)context)->lanes, event);
}

static void add_deaths(struct tracks *tracks)
{
    struct deaths deaths;
    deaths_init(&deaths, tracks->profile);
    struct buffer name = {0};
    array_each(death, &deaths.list) {
        uint32_t process;
        if (!deaths_find_process(tracks->profile, death, &process))
            continue;
        buffer_truncate(&name, 0);
        death_describe_cause(death, &name);
        tracks->format->mark(tracks->context, tracks_pid_of_process(tracks, process),
                             MAX(death->time_ns, 0),
                             &(struct slice){"death", .name = buffer_text(&name)});
    }
    buffer_fini(&name);
    deaths_fini(&deaths);
}

bool timeline_write(struct profile *profile, const struct export_options *options,
                    const struct timeline_format *format, void *context, struct error *error)
{
    struct writer writer = {.tracks = {profile, options, format, .context = context},
                            .lanes.tracks = &writer.tracks,
                            .curves.tracks = &writer.tracks,
                            .cut_marker = dictionary_add_string(&profile->dictionary, MARKER_CUT)};
    profile_scan(profile, &(struct scan){.resolution_ns = options->resolution_ns,
                                         .context = &writer,
                                         add_sample,
                                         .rss = add_rss,
                                         add_reading,
                                         add_event});
    for (uint32_t thread = 0; thread < writer.strips.count; thread++) {
        struct strip *strip = &writer.strips.items[thread];
        close_slices(&writer.tracks, strip, 0, strip->end_ns);
        array_fini(&strip->open);
        if (strip->end_ns && strip->name != profile->threads.items[thread].name)
            name_strip(&writer.tracks, strip, thread);
    }
    array_fini(&writer.strips);
    curves_conclude(&writer.curves);
    lanes_fini(&writer.lanes);
    add_deaths(&writer.tracks);
    tracks_conclude(&writer.tracks);
    return profile_check(profile, error);
}
