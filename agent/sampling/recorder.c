#include "sampling/recorder.h"

#include "common/redact.h"
#include "discovery/inventory.h"
#include "wire/message.h"

#include <stdio.h>

#define BATCH_NS SECOND
#define CLOCK_STEP_NS (10 * MILLISECOND)
#define MAX_READING_NS HOUR
#define RENEWAL_NS (24 * HOUR)
#define MAX_DICTIONARY_SIZE (4 * MIB)

void recorder_init(struct recorder *recorder, const struct clock *clock, struct batch_sink sink)
{
    *recorder = (struct recorder){clock, .source_mode = SOURCE_NONE, .peer_search.clock = clock,
                                  .sink = sink, .tally = WIRE__TALLY__INIT};
    recorder->seed = clock->read_ns(clock, CLOCK_REALTIME);
    encoder_init(&recorder->encoder, 0, 0);
}

void recorder_fini(struct recorder *recorder)
{
    encoder_fini(&recorder->encoder);
    array_fini(&recorder->pending);
    buffer_fini(&recorder->bytes);
    buffer_fini(&recorder->name);
    attachments_clear(&recorder->attachments);
    sources_fini(&recorder->captured);
    intern_fini(&recorder->attachments.noticed);
}

// The coordinator forgets too, and a batch that a full spool dropped may have carried source.
static void renew_if_due(struct recorder *recorder, int64_t now_ns)
{
    if (recorder->renewed_ns && now_ns - recorder->renewed_ns < RENEWAL_NS)
        return;
    recorder->renewed_ns = now_ns;
    intern_fini(&recorder->attachments.noticed);
    sources_renew(&recorder->captured);
}

void recorder_begin_segment(struct recorder *recorder, int64_t start_ns, int64_t period_ns,
                            struct encoder *previous)
{
    renew_if_due(recorder, start_ns);
    *previous = recorder->encoder;
    encoder_init(&recorder->encoder, start_ns, period_ns);
    recorder->segment_start_ns = start_ns;
    recorder->real_offset_ns = clock_real_offset_ns(recorder->clock);
    recorder->must_end_segment = false;
    recorder->generation++;
}

int64_t recorder_slot_start_ns(const struct recorder *recorder)
{
    return recorder->encoder.start_ns + recorder->encoder.slot * recorder->encoder.period_ns;
}

int64_t recorder_tick_ns(const struct recorder *recorder, int slots_ahead)
{
    int64_t period_ns = recorder->encoder.period_ns;
    int64_t start_ns = recorder_slot_start_ns(recorder) + slots_ahead * period_ns;
    return start_ns + (int64_t)(hash_mix(hash_mix(recorder->seed, start_ns), 1) % period_ns);
}

bool recorder_is_segment_full(const struct recorder *recorder)
{
    return recorder->must_end_segment ||
           recorder_slot_start_ns(recorder) + recorder->encoder.period_ns >
               recorder->segment_start_ns + CLAMP(recorder->segment_ns, BATCH_NS, MAX_SEGMENT_NS) ||
           dictionary_size(&recorder->encoder.dictionary) > MAX_DICTIONARY_SIZE;
}

bool recorder_is_batch_large(const struct recorder *recorder)
{
    return recorder->encoder.size + recorder->attachments.arena.size > LARGE_BATCH_SIZE;
}

bool recorder_is_batch_full(const struct recorder *recorder)
{
    const struct encoder *encoder = &recorder->encoder;
    return (encoder->slot + 1) * encoder->period_ns > BATCH_NS || recorder_is_batch_large(recorder);
}

void recorder_prepare_flush(struct recorder *recorder)
{
    int64_t ticks_left = BATCH_NS / recorder->encoder.period_ns - recorder->encoder.slot;
    sources_send_news(&recorder->captured, MAX(ticks_left, 0), &recorder->attachments);
}

// One that spans a long freeze of the agent would have the decoder refuse its whole segment.
static void drop_long_readings(struct encoder *encoder)
{
    for (size_t i = encoder->readings.count; i-- > 0;)
        if (encoder->readings.items[i]->length_ms > MAX_READING_NS / MILLISECOND)
            array_remove(&encoder->readings, i);
}

void recorder_flush(struct recorder *recorder)
{
    const struct encoder *encoder = &recorder->encoder;
    sources_send_news(&recorder->captured, 0, &recorder->attachments);
    drop_long_readings(&recorder->encoder);
    if (!encoder->slot && !encoder->events.count && !encoder->readings.count &&
        !recorder->attachments.arena.size)
        return;
    encoder_advance(&recorder->encoder, !recorder->encoder.slot); // no batch is without a length
    Wire__Delivery delivery = WIRE__DELIVERY__INIT;
    delivery.start_ns = recorder->encoder.start_ns;
    delivery.end_ns = recorder_slot_start_ns(recorder);
    delivery.real_end_ns = delivery.end_ns + clock_real_offset_ns(recorder->clock);
    delivery.period_ns = recorder->encoder.period_ns;
    delivery.slowed = recorder->is_slowed;
    delivery.tally = &recorder->tally;
    delivery.deaths = recorder->attachments.deaths.items;
    delivery.n_deaths = recorder->attachments.deaths.count;
    delivery.censuses = recorder->attachments.censuses.items;
    delivery.n_censuses = recorder->attachments.censuses.count;
    delivery.sources = recorder->attachments.sources.items;
    delivery.n_sources = recorder->attachments.sources.count;
    delivery.notices = recorder->attachments.notices.items;
    delivery.n_notices = recorder->attachments.notices.count;
    recorder->tally.ticks = recorder->encoder.slot;

    buffer_truncate(&recorder->bytes, 0);
    recorder->tally.samples = encoder_flush(&recorder->encoder, &recorder->bytes);
    delivery.batch = (ProtobufCBinaryData){recorder->bytes.size, recorder->bytes.bytes};
    // A segment is stored with one offset to real time, so a step of that clock ends it.
    recorder->must_end_segment =
        !recorder->sink.deliver(recorder->sink.context, &delivery,
                                delivery.start_ns == recorder->segment_start_ns) ||
        llabs(delivery.real_end_ns - delivery.end_ns - recorder->real_offset_ns) > CLOCK_STEP_NS;
    recorder->tally = (Wire__Tally)WIRE__TALLY__INIT;
    attachments_clear(&recorder->attachments);
}

struct process_row recorder_describe(struct recorder *recorder, const struct program *program)
{
    struct dictionary *dictionary = &recorder->encoder.dictionary;
    struct arena arena = {0};
    const Wire__Inventory__Entry *entry =
        inventory_describe(program, &recorder->user_labels, &arena);
    struct process_row row = {entry->pid_namespace, entry->start_ticks, entry->pid,
                              .role = entry->role};
    row.title = dictionary_add_string(dictionary, entry->title);
    row.python = dictionary_add_string(dictionary, entry->python);
    row.labels = dictionary_add_string(dictionary, entry->labels);
    row.command = dictionary_add_string(dictionary, entry->command);
    arena_fini(&arena);
    return row;
}

uint32_t recorder_add_name(struct recorder *recorder, const char *name)
{
    buffer_truncate(&recorder->name, 0);
    redact_name(name, &recorder->name);
    return dictionary_add_string(&recorder->encoder.dictionary, buffer_text(&recorder->name));
}

void recorder_begin_run(struct recorder *recorder)
{
    intern_fini(&recorder->attachments.noticed);
    sources_fini(&recorder->captured);
}

static uint32_t add_frame(struct recorder *recorder, const struct pending_frame *pending,
                          struct source_queue *files)
{
    struct dictionary *dictionary = &recorder->encoder.dictionary;
    struct code *code = pending->code;
    if (!code)
        return dictionary_add_frame(dictionary, (struct frame){.function = dictionary_add_string(
                                                                   dictionary, pending->marker)});
    if (recorder->source_mode != SOURCE_NONE &&
        (code->ids.generation != recorder->generation || !code->is_function))
        source_queue_add(files, code, pending->line);
    if (code->ids.generation != recorder->generation) {
        code->ids.generation = recorder->generation;
        code->ids.function = dictionary_add_string(dictionary, code->name);
        // An empty file would make it a marker.
        code->ids.file = dictionary_add_string(dictionary, *code->file ? code->file : "<unknown>");
    }
    return dictionary_add_frame(dictionary,
                                (struct frame){code->ids.function, code->ids.file, pending->line});
}

static void cut_middle(struct recorder *recorder)
{
    const size_t half = MAX_FRAMES_KEPT / 2;
    struct pending_frame *frames = recorder->pending.items;
    frames[half] = (struct pending_frame){.marker = MARKER_CUT};
    memmove(frames + half + 1, frames + recorder->pending.count - half, half * sizeof *frames);
    recorder->pending.count = MAX_FRAMES_KEPT + 1;
}

uint32_t recorder_add_stack(struct recorder *recorder, recorded_frames *recorded,
                            struct source_queue *files)
{
    if (recorder->pending.count > MAX_FRAMES_KEPT)
        cut_middle(recorder);
    uint32_t stack = EMPTY_STACK;
    for (size_t depth = 0; depth < recorder->pending.count; depth++) {
        const struct pending_frame *pending = &recorder->pending.items[depth];
        uint64_t key =
            pending->code ? pending->code->fingerprint + pending->line : (uintptr_t)pending->marker;
        if (depth >= recorded->count || recorded->items[depth].key != key) {
            struct stack row = {stack, add_frame(recorder, pending, files)};
            recorded->count = depth;
            array_push(recorded,
                       (struct recorded_frame){
                           key, dictionary_add_stack(&recorder->encoder.dictionary, row)});
        }
        stack = recorded->items[depth].stack;
    }
    return stack;
}
