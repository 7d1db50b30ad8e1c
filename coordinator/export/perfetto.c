// The timeline as a Perfetto trace.
#include "export/timeline.h"

#include "export/perfetto.pb-c.h"
#include "wire/message.h"

#include <string.h>

#define SEQUENCE 1
#define STATE_IS_CLEARED 1
#define NEEDS_STATE 2

struct writer {
    FILE *stream;
    struct intern categories, names, locations;
    struct buffer bytes;
    struct arena arena; // of one packet
};

static void write_packet(struct writer *writer, Perfetto__Packet *packet)
{
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;
    packet->sequence = SEQUENCE;
    trace.packet = packet;
    buffer_truncate(&writer->bytes, 0);
    message_pack(&trace.base, &writer->bytes);
    fwrite_unlocked(writer->bytes.bytes, 1, writer->bytes.size, writer->stream);
    arena_fini(&writer->arena);
}

static void write_track(struct writer *writer, Perfetto__Track *track)
{
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    packet.track = track;
    write_packet(writer, &packet);
}

static void name_process(void *context, uint32_t pid, const char *name, const char *labels,
                         uint32_t order)
{
    (void)order;
    struct writer *writer = context;
    Perfetto__Track track = PERFETTO__TRACK__INIT;
    Perfetto__Track__Process process = PERFETTO__TRACK__PROCESS__INIT;
    const char separator[] = {LABEL_SEPARATOR, 0};
    char *pairs = arena_text(&writer->arena, labels), *rest = NULL;
    track.uuid = process.pid = (int32_t)pid;
    track.process = &process;
    process.name = (char *)name;
    process.labels = ARENA_NEW(&writer->arena, char *, strlen(labels));
    for (; (pairs = strtok_r(pairs, separator, &rest)); pairs = NULL)
        process.labels[process.n_labels++] = pairs;
    write_track(writer, &track);
}

static void name_track(void *context, struct track ours, enum track_kind kind, const char *name)
{
    Perfetto__Track track = PERFETTO__TRACK__INIT;
    Perfetto__Track__Thread thread = PERFETTO__TRACK__THREAD__INIT;
    Perfetto__Track__Counter counter = PERFETTO__TRACK__COUNTER__INIT;
    track.uuid = ours.id;
    if (kind == TRACK_THREAD) {
        track.thread = &thread;
        thread.pid = (int32_t)ours.pid;
        thread.tid = (int32_t)ours.id;
        thread.name = (char *)name;
    } else {
        track.parent = ours.pid;
        track.name = (char *)name;
        track.counter = kind == TRACK_COUNTER ? &counter : NULL;
    }
    write_track(context, &track);
}

// Ids start at 1. Fills `*entry` the first time.
static uint64_t intern_name(struct writer *writer, struct intern *table, const char *name,
                            Perfetto__Interned__Name **entry)
{
    uint32_t count = intern_count(table), id = intern_add_text(table, name);
    if (id == count) {
        *entry = message_create(&perfetto__interned__name__descriptor, &writer->arena);
        (*entry)->id = id + 1;
        (*entry)->name = (char *)name;
    }
    return id + 1;
}

static uint64_t intern_location(struct writer *writer, const struct slice *slice,
                                Perfetto__Interned__Location **entry)
{
    buffer_truncate(&writer->bytes, 0);
    buffer_append(&writer->bytes, &slice->line, sizeof slice->line);
    buffer_append_text(&writer->bytes, slice->file);
    uint32_t count = intern_count(&writer->locations);
    uint32_t id = intern_add(&writer->locations, writer->bytes.bytes, writer->bytes.size);
    if (id == count) {
        *entry = message_create(&perfetto__interned__location__descriptor, &writer->arena);
        (*entry)->id = id + 1;
        (*entry)->file = (char *)slice->file;
        (*entry)->line = slice->line == NATIVE_LINE ? 0 : slice->line;
    }
    return id + 1;
}

static void describe(struct writer *writer, const struct slice *slice, Perfetto__Event *event,
                     Perfetto__Interned *interned)
{
    event->category =
        intern_name(writer, &writer->categories, slice->category, &interned->category);
    event->name = intern_name(writer, &writer->names, slice->name, &interned->name);
    if (slice->file)
        event->location = intern_location(writer, slice, &interned->location);
    *(slice->starts_link ? &event->flow : &event->flow_end) = slice->link;
    const char *cursor = slice->details;
    if (!cursor)
        return;
    event->arguments = ARENA_NEW(&writer->arena, Perfetto__Event__Argument *, strlen(cursor));
    for (struct label label; labels_next(&cursor, &label);) {
        Perfetto__Event__Argument *argument = event->arguments[event->n_arguments++] =
            message_create(&perfetto__event__argument__descriptor, &writer->arena);
        argument->name = arena_text(&writer->arena, label.key);
        argument->value = arena_text(&writer->arena, label.value);
    }
}

static void write_event(struct writer *writer, Perfetto__Event__Type type, uint32_t track,
                        int64_t time_ns, const struct slice *slice, double value)
{
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    Perfetto__Event event = PERFETTO__EVENT__INIT;
    Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
    event.type = type;
    event.track = track;
    if (type == PERFETTO__EVENT__TYPE__COUNTER) {
        event.counter_case = PERFETTO__EVENT__COUNTER_VALUE;
        event.value = value;
    }
    if (slice) {
        describe(writer, slice, &event, &interned);
        packet.interned =
            interned.category || interned.name || interned.location ? &interned : NULL;
        packet.flags = NEEDS_STATE;
    }
    packet.time_case = PERFETTO__PACKET__TIME_TIMESTAMP;
    packet.timestamp = time_ns;
    packet.event = &event;
    write_packet(writer, &packet);
}

static void begin(void *context, struct track track, int64_t time_ns, const struct slice *slice)
{
    write_event(context, PERFETTO__EVENT__TYPE__BEGIN, track.id, time_ns, slice, 0);
}

static void end(void *context, struct track track, int64_t time_ns)
{
    write_event(context, PERFETTO__EVENT__TYPE__END, track.id, time_ns, NULL, 0);
}

static void whole(void *context, struct track track, int64_t start_ns, int64_t end_ns,
                  const struct slice *slice)
{
    begin(context, track, start_ns, slice);
    end(context, track, end_ns);
}

static void mark(void *context, uint32_t pid, int64_t time_ns, const struct slice *slice)
{
    write_event(context, PERFETTO__EVENT__TYPE__INSTANT, pid, time_ns, slice, 0);
}

static void count(void *context, struct track track, int64_t time_ns, const char *name,
                  double value)
{
    (void)name;
    write_event(context, PERFETTO__EVENT__TYPE__COUNTER, track.id, time_ns, NULL, value);
}

bool export_perfetto(struct profile *profile, const struct export_options *options, FILE *stream,
                     struct error *error)
{
    static const struct timeline_format format = {name_process, name_track, begin, end,
                                                  whole,        mark,       count};
    struct writer writer = {.stream = stream};
    Perfetto__Packet first = PERFETTO__PACKET__INIT;
    first.flags = STATE_IS_CLEARED;
    write_packet(&writer, &first);
    bool is_whole = timeline_write(profile, options, &format, &writer, error);
    intern_fini(&writer.categories);
    intern_fini(&writer.names);
    intern_fini(&writer.locations);
    buffer_fini(&writer.bytes);
    return is_whole;
}
