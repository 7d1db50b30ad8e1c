#include "proto/encoder.h"

#include "proto/message.h"

void encoder_init(struct encoder *encoder, int64_t start_ns, int64_t period_ns)
{
    *encoder =
        (struct encoder){.start_ns = start_ns, .period_ns = period_ns, .sent = DICTIONARY_START};
    dictionary_init(&encoder->dictionary);
}

void encoder_fini(struct encoder *encoder)
{
    array_each(track, &encoder->tracks) {
        array_fini(&track->slots);
        array_fini(&track->stacks);
        array_fini(&track->states);
        array_fini(&track->tasks);
    }
    array_fini(&encoder->tracks);
    dictionary_fini(&encoder->dictionary);
}

void encoder_set(struct encoder *encoder, uint32_t thread, struct sample sample)
{
    array_extend_to(&encoder->tracks, thread);
    struct encoder_track *track = &encoder->tracks.items[thread];
    if (sample_equal(track->current, sample))
        return;
    array_push(&track->slots, encoder->slot - track->changed_at);
    array_push(&track->stacks, sample.stack);
    array_push(&track->states, sample.state);
    array_push(&track->tasks, sample.task);
    track->has_tasks |= sample.task != EMPTY_STRING;
    encoder->present += (sample.state != STATE_ABSENT) - (track->current.state != STATE_ABSENT);
    encoder->changes++;
    track->changed_at = encoder->slot;
    track->current = sample;
}

void encoder_add_usage(struct encoder *encoder, uint32_t thread, uint64_t cpu_ns,
                       uint64_t starved_ns)
{
    array_extend_to(&encoder->tracks, thread);
    encoder->tracks.items[thread].cpu_ns += cpu_ns;
    encoder->tracks.items[thread].starved_ns += starved_ns;
}

void encoder_advance(struct encoder *encoder, uint32_t slots)
{
    encoder->slot += slots;
    encoder->samples += encoder->present * slots;
}

// The message points at the track's columns, which stay untouched until the next change.
static Wire__Track *drain_track(struct encoder_track *track, uint32_t thread, struct arena *arena)
{
    Wire__Track *message = message_create(&wire__track__descriptor, arena);
    message->thread = thread;
    message->n_slots = message->n_stacks = message->n_states = track->slots.count;
    message->n_tasks = track->has_tasks ? track->slots.count : 0;
    message->slots = track->slots.items;
    message->stacks = track->stacks.items;
    message->states = track->states.items;
    message->tasks = track->tasks.items;
    message->cpu_ns = track->cpu_ns;
    message->starved_ns = track->starved_ns;

    track->slots.count = track->stacks.count = track->states.count = track->tasks.count = 0;
    track->changed_at = track->cpu_ns = track->starved_ns = track->has_tasks = 0;
    return message;
}

uint64_t encoder_flush(struct encoder *encoder, struct buffer *batch)
{
    struct arena arena = {0};
    Wire__Batch message = WIRE__BATCH__INIT;
    message.start_ns = encoder->start_ns;
    message.period_ns = encoder->period_ns;
    message.slots = encoder->slot;
    message.dictionary = dictionary_export(&encoder->dictionary, &encoder->sent, &arena);
    message.tracks = ARENA_NEW(&arena, Wire__Track *, encoder->tracks.count);
    for (uint32_t thread = 0; thread < encoder->tracks.count; thread++) {
        struct encoder_track *track = &encoder->tracks.items[thread];
        if (track->slots.count || track->cpu_ns || track->starved_ns)
            message.tracks[message.n_tracks++] = drain_track(track, thread, &arena);
    }
    message_pack_compressed(&message.base, batch);
    arena_fini(&arena);

    uint64_t samples = encoder->samples;
    encoder->start_ns += encoder->slot * encoder->period_ns;
    encoder->slot = encoder->samples = encoder->changes = 0;
    return samples;
}
