#include "codec/encoder.h"

#include "wire/message.h"

#include <string.h>

#define MAX_GROWTH_KIB (1 << 29) // so that two fit in a column

void encoder_init(struct encoder *encoder, int64_t start_ns, int64_t period_ns)
{
    *encoder =
        (struct encoder){.start_ns = start_ns, .period_ns = period_ns, .sent = DICTIONARY_START};
    dictionary_init(&encoder->dictionary);
}

void encoder_fini(struct encoder *encoder)
{
    array_each(track, &encoder->tracks)
        array_fini(&track->changes);
    array_each(curve, &encoder->curves)
        array_fini(&curve->levels);
    array_fini(&encoder->tracks);
    array_fini(&encoder->curves);
    array_fini(&encoder->events);
    array_fini(&encoder->readings);
    array_fini(&encoder->gpu_samples);
    arena_fini(&encoder->arena);
    dictionary_fini(&encoder->dictionary);
}

static struct encoder_track *track_of(struct encoder *encoder, uint32_t thread)
{
    array_extend_to(&encoder->tracks, thread);
    return &encoder->tracks.items[thread];
}

static void add_change(struct encoder *encoder, struct encoder_track *track, struct sample sample)
{
    struct encoder_change change = {encoder->slot, sample, .growth_kib = track->growth_kib};
    if (!sample_has_same_task(track->current, sample)) {
        change.cpu_us = (track->cpu_ns - track->told_cpu_ns) / MICROSECOND;
        track->told_cpu_ns += change.cpu_us * MICROSECOND;
    }
    array_push(&track->changes, change);
    encoder->present += (sample.state != STATE_ABSENT) - (track->current.state != STATE_ABSENT);
    encoder->size += sizeof change;
    track->current = sample;
    track->growth_kib = 0;
}

void encoder_set(struct encoder *encoder, uint32_t thread, struct sample sample)
{
    struct encoder_track *track = track_of(encoder, thread);
    if (!sample_equal(track->current, sample))
        add_change(encoder, track, sample);
}

void encoder_draft(struct encoder *encoder, uint32_t thread)
{
    struct encoder_track *track = track_of(encoder, thread);
    if (!track->changes.count || array_last(&track->changes)->slot != encoder->slot)
        add_change(encoder, track, track->current);
    track->draft = track->changes.count - 1;
}

void encoder_amend(struct encoder *encoder, uint32_t thread, uint32_t stack)
{
    struct encoder_track *track = track_of(encoder, thread);
    if (!track->changes.count && track->current.stack != stack)
        array_push(&track->changes, (struct encoder_change){.sample = track->current});
    for (size_t i = track->draft; i < track->changes.count; i++)
        if (i == track->draft || track->changes.items[i].sample.stack == track->current.stack)
            track->changes.items[i].sample.stack = stack;
    track->current.stack = stack;

    const struct encoder_change *last =
        track->changes.count > 1 ? array_last(&track->changes) : NULL;
    if (last && sample_equal(last[-1].sample, last->sample) && !last->growth_kib)
        track->changes.count--;
}

void encoder_add_usage(struct encoder *encoder, uint32_t thread, uint64_t cpu_ns,
                       uint64_t starved_ns)
{
    struct encoder_track *track = track_of(encoder, thread);
    track->cpu_ns += cpu_ns;
    track->starved_ns += starved_ns;
}

// A rise and a fall stay apart, or the peak between them would be lost.
static bool add_up(int32_t *sum_kib, int32_t kib)
{
    bool can = (int64_t)*sum_kib * kib >= 0 && abs(*sum_kib) <= MAX_GROWTH_KIB;
    *sum_kib += can ? kib : 0;
    return can;
}

static int32_t growth_in_kib(int64_t bytes)
{
    return (int32_t)CLAMP(bytes / (int64_t)KIB, -MAX_GROWTH_KIB, MAX_GROWTH_KIB);
}

static size_t first_change_in_slot(const struct encoder *encoder, const struct encoder_track *track)
{
    size_t first = track->changes.count;
    while (first && track->changes.items[first - 1].slot == encoder->slot)
        first--;
    return first;
}

void encoder_add_unseen_growth(struct encoder *encoder, uint32_t thread, int64_t bytes,
                               struct sample sample)
{
    struct encoder_track *track = track_of(encoder, thread);
    struct sample current = track->current;
    size_t first = first_change_in_slot(encoder, track);
    if (sample_has_same_task(sample, current)) {
        add_change(encoder, track, sample);
        track->growth_kib = growth_in_kib(bytes);
        add_change(encoder, track, current);
    } else if (first < track->changes.count) { // before its task ends
        array_push(&track->changes, (struct encoder_change){0});
        struct encoder_change *change = &track->changes.items[first];
        memmove(change + 1, change, (track->changes.count - 1 - first) * sizeof *change);
        *change = (struct encoder_change){encoder->slot, sample, .growth_kib = change->growth_kib};
        change[1].growth_kib = growth_in_kib(bytes);
        track->draft += track->draft >= first;
        encoder->size += sizeof *change;
    } else {
        encoder_add_growth(encoder, thread, bytes, false);
    }
}

void encoder_add_growth(struct encoder *encoder, uint32_t thread, int64_t bytes, bool is_earlier)
{
    struct encoder_track *track = track_of(encoder, thread);
    int32_t kib = growth_in_kib(bytes);
    size_t first = first_change_in_slot(encoder, track);
    if (is_earlier && first < track->changes.count &&
        add_up(&track->changes.items[first].growth_kib, kib))
        return;
    if (!add_up(&track->growth_kib, kib)) {
        add_change(encoder, track, track->current);
        track->growth_kib = kib;
    }
}

void encoder_set_rss(struct encoder *encoder, uint32_t process, struct rss rss)
{
    array_extend_to(&encoder->curves, process);
    struct encoder_curve *curve = &encoder->curves.items[process];
    if (memcmp(&curve->current, &rss, sizeof rss) == 0)
        return;
    array_push(&curve->levels, (struct encoder_level){encoder->slot, rss});
    encoder->size += sizeof(struct encoder_level);
    curve->current = rss;
}

void encoder_add_event(struct encoder *encoder, const struct event *event)
{
    Wire__Event *message = message_create(&wire__event__descriptor, &encoder->arena);
    message->process = event->process;
    message->tid = event->tid;
    message->kind = event->kind;
    message->name = arena_text(&encoder->arena, event->name);
    message->details = arena_text(&encoder->arena, event->details);
    message->start_ns = event->start_ns - encoder->start_ns;
    message->length_ns = event->end_ns - event->start_ns;
    array_push(&encoder->events, message);
    encoder->size += sizeof *message + strlen(event->name) + strlen(event->details);
}

void encoder_add_reading(struct encoder *encoder, const struct reading *reading)
{
    array_push(&encoder->readings, reading_export(reading, encoder->start_ns, &encoder->arena));
    encoder->size += sizeof(Wire__Reading);
}

void encoder_add_gpu_sample(struct encoder *encoder, const struct gpu_sample *gpu_sample)
{
    array_push(&encoder->gpu_samples,
               gpu_sample_export(gpu_sample, encoder->start_ns, &encoder->arena));
    encoder->size += sizeof(Wire__GpuSample);
}

void encoder_advance(struct encoder *encoder, uint32_t slots)
{
    encoder->slot += slots;
    encoder->samples += encoder->present * slots;
}

static Wire__Track *drain_track(struct encoder_track *track, uint32_t thread, struct arena *arena)
{
    size_t count = track->changes.count;
    Wire__Track *message = message_create(&wire__track__descriptor, arena);
    message->thread = thread;
    message->cpu_ns = track->cpu_ns;
    message->starved_ns = track->starved_ns;
    message->n_slots = message->n_stacks = message->n_states = count;
    message->slots = ARENA_NEW(arena, uint32_t, count);
    message->stacks = ARENA_NEW(arena, uint32_t, count);
    message->states = ARENA_NEW(arena, uint32_t, count);
    message->tasks = ARENA_NEW(arena, uint32_t, count);
    message->task_sources = ARENA_NEW(arena, uint32_t, count);
    message->waits = ARENA_NEW(arena, uint32_t, count);
    message->spans = ARENA_NEW(arena, uint32_t, count);
    message->cpus_us = ARENA_NEW(arena, uint32_t, count);
    message->growths_kib = ARENA_NEW(arena, int32_t, count);
    for (size_t i = 0; i < count; i++) {
        const struct encoder_change *change = &track->changes.items[i];
        message->slots[i] = change->slot - (i ? change[-1].slot : 0);
        message->stacks[i] = change->sample.stack;
        message->states[i] = change->sample.state;
        if ((message->tasks[i] = change->sample.task))
            message->n_tasks = count;
        if ((message->task_sources[i] = change->sample.task_source))
            message->n_task_sources = count;
        if ((message->waits[i] = change->sample.wait))
            message->n_waits = count;
        if ((message->spans[i] = change->sample.span))
            message->n_spans = count;
        if ((message->cpus_us[i] = change->cpu_us))
            message->n_cpus_us = count;
        if ((message->growths_kib[i] = change->growth_kib))
            message->n_growths_kib = count;
    }
    track->changes.count = track->draft = 0;
    track->cpu_ns = track->told_cpu_ns = track->starved_ns = 0;
    return message;
}

static Wire__Curve *drain_curve(struct encoder_curve *curve, uint32_t process, struct arena *arena)
{
    size_t count = curve->levels.count;
    Wire__Curve *message = message_create(&wire__curve__descriptor, arena);
    message->process = process;
    message->n_slots = message->n_private_kib = message->n_shared_kib = count;
    message->slots = ARENA_NEW(arena, uint32_t, count);
    message->private_kib = ARENA_NEW(arena, int64_t, count);
    message->shared_kib = ARENA_NEW(arena, int64_t, count);
    struct encoder_level before = {0};
    for (size_t i = 0; i < count; before = curve->levels.items[i++]) {
        const struct encoder_level *level = &curve->levels.items[i];
        message->slots[i] = level->slot - before.slot;
        message->private_kib[i] = level->rss.private_kib - before.rss.private_kib;
        message->shared_kib[i] = level->rss.shared_kib - before.rss.shared_kib;
        if (rss_total_kib(level->rss))
            message->limit_kib = level->rss.limit_kib;
    }
    curve->levels.count = 0;
    return message;
}

static void drain(struct encoder *encoder, Wire__Batch *batch)
{
    struct arena *arena = &encoder->arena;
    batch->tracks = ARENA_NEW(arena, Wire__Track *, encoder->tracks.count);
    for (uint32_t thread = 0; thread < encoder->tracks.count; thread++) {
        struct encoder_track *track = &encoder->tracks.items[thread];
        if (track->growth_kib)
            add_change(encoder, track, track->current);
        if (track->changes.count || track->cpu_ns || track->starved_ns)
            batch->tracks[batch->n_tracks++] = drain_track(track, thread, arena);
    }
    batch->curves = ARENA_NEW(arena, Wire__Curve *, encoder->curves.count);
    for (uint32_t process = 0; process < encoder->curves.count; process++)
        if (encoder->curves.items[process].levels.count)
            batch->curves[batch->n_curves++] =
                drain_curve(&encoder->curves.items[process], process, arena);
    batch->events = encoder->events.items;
    batch->n_events = encoder->events.count;
    batch->readings = encoder->readings.items;
    batch->n_readings = encoder->readings.count;
    batch->gpu_samples = encoder->gpu_samples.items;
    batch->n_gpu_samples = encoder->gpu_samples.count;
    encoder->events.count = encoder->readings.count = encoder->gpu_samples.count = 0;
}

uint64_t encoder_flush(struct encoder *encoder, struct buffer *batch)
{
    Wire__Batch message = WIRE__BATCH__INIT;
    message.start_ns = encoder->start_ns;
    message.period_ns = encoder->period_ns;
    message.slots = encoder->slot;
    message.dictionary = dictionary_export(&encoder->dictionary, &encoder->sent, &encoder->arena);
    drain(encoder, &message);
    message_pack_compressed(&message.base, batch);
    arena_fini(&encoder->arena);

    uint64_t samples = encoder->samples;
    encoder->start_ns += encoder->slot * encoder->period_ns;
    encoder->slot = encoder->samples = encoder->size = 0;
    return samples;
}
