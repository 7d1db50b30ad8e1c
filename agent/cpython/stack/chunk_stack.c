// The first copy of the chunk is the sample. It comes first in its system call, since reading
// memory stalls the target at its next write to it, and would catch it there too often.
#include "cpython/stack/chunk_stack.h"

#include "cpython/stack/chunk.h"
#include "cpython/stack/sightings.h"
#include "cpython/stack/stack_link.h"

#define MAX_TRIES 16
#define TRIES_AT_ONE_CHUNK 4 // for a thread that keeps crossing to a new one
#define CHUNK_SLACK 1024
#define MAX_CHUNK_SIZE (4 * MIB)
#define READS_TO_FORGET 64

// Scans the copy into the sample. If it is not of the whole chunk, corrects the cache instead.
static bool scan(struct walk *walk, int tries)
{
    const struct layout *layout = walk->layout;
    struct stack_cache *cache = walk->cache;
    raw_frames *sample = &walk->reader->sample;
    const struct look *look = &walk->reader->looks.items[walk->sample_look];
    struct chunk chunk = {walk->chunk = cache->chunk, walk->chunk_copy = look->chunk[0], look->top};
    remote_address current = view_word(walk->thread, layout->thread_chunk);
    sample->count = 0;
    if (current != chunk.address || (chunk.address && !chunk.copy.size)) {
        if (tries % TRIES_AT_ONE_CHUNK == 0) {
            cache->chunk = current;
            cache->chunk_used = current ? PAGE_BYTES : 0;
        }
        return false;
    }
    if (!chunk.address)
        return true;

    size_t limit = MIN(view_word(chunk.copy, layout->chunk_size), MAX_CHUNK_SIZE);
    if (!chunk_scan(walk->codes, &chunk, sample)) {
        cache->chunk_used = MIN(cache->chunk_used * 4, limit);
        return false;
    }
    size_t used = sample->count ? array_last(sample)->address - chunk.address : 0;
    used = MAX(used + CHUNK_SLACK, cache->chunk_used - cache->chunk_used / 16);
    cache->chunk_used = MIN(used, MAX(limit, CHUNK_SLACK));
    return sample->count || chunk_is_root(layout, chunk.copy);
}

// A frame evaluator (PEP 523) can leave a frame at its first instruction, and run another in its
// place. Then nothing names it as its caller.
static bool is_replaced(struct walk *walk, const struct raw_frame *frame)
{
    if (!frame_is_at_start(frame) || frame->is_executing ||
        walk->layout->cframe_current_frame != ABSENT)
        return false;
    if (frame == array_last(&walk->reader->sample))
        return walk->reader->looks.items[walk->sample_look].top ==
                   frame->address + frame->code->frame_size &&
               view_word(walk->thread, walk->layout->thread_current_frame) != frame->address;
    struct raw_frame shim;
    return frame[1].previous != frame->address &&
           !(walk_fetch_frame(walk, frame[1].previous, 0, &shim) &&
             shim.previous == frame->address);
}

// The interpreter puts a frame that never starts before an __init__.
static void drop_unstarted(struct walk *walk)
{
    raw_frames *frames = &walk->reader->sample;
    size_t kept = 0;
    for (size_t i = 0; i < frames->count; i++) {
        const struct raw_frame *frame = &frames->items[i];
        if (frame_has_started(frame) && !is_replaced(walk, frame))
            frames->items[kept++] = *frame;
        else if (i + 1 < frames->count && frame[1].previous == frame->address)
            frames->items[i + 1].previous = frame->previous;
    }
    frames->count = kept;
}

static void link_sample(struct walk *walk)
{
    raw_frames *sample = &walk->reader->sample, *frames = &walk->reader->frames;
    drop_unstarted(walk);
    for (size_t i = 0; i < sample->count; i++) {
        const struct raw_frame *frame = &sample->items[i];
        if (frame->previous != (i ? frame[-1].address : 0))
            stack_link(walk, i);
        array_push(frames, *frame);
    }
    stack_link(walk, sample->count);
    raw_frames_reverse(frames);
}

static void remember_fetches(struct walk *walk)
{
    struct stack_cache *cache = walk->cache;
    if (walk->snapshot->used.count)
        cache->last_fetch_read = cache->reads;
    if (walk->snapshot->used.count || cache->reads - cache->last_fetch_read == READS_TO_FORGET)
        snapshot_remember(walk->snapshot, &cache->likely);
}

bool chunk_stack_read(struct walk *walk)
{
    struct stack_cache *cache = walk->cache;
    cache->reads++;
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        if (!sightings_take_sample(walk, (struct extent){cache->chunk, cache->chunk_used}))
            return false;
        if (!scan(walk, tries))
            continue;
        link_sample(walk);
        remember_fetches(walk);
        return true;
    }
    walk_add_gap(walk);
    return true;
}
