#include "cpython/stack/await_chain.h"

#include "cpython/stack/sightings.h"

#define SLOT_SIZE sizeof(remote_address)
#define MAX_SLOT_DISTANCE 1024

// Whatever the slot held, taken for a generator: its frame, or 0.
static remote_address root_in_slot(const struct walk *walk, size_t index)
{
    const struct stack_cache *cache = walk->cache;
    remote_address object =
        view_word(walk->c_stack, (int64_t)(cache->root_slots[index] - cache->c_stack.address));
    return object > PAGE_BYTES && object % SLOT_SIZE == 0 ? object + walk->layout->generator_frame
                                                          : 0;
}

static void add_slot(struct stack_cache *cache, remote_address slot)
{
    memmove(cache->root_slots + 1, cache->root_slots, sizeof cache->root_slots - sizeof slot);
    cache->root_slots[0] = slot;
    remote_address start = slot, end = slot + SLOT_SIZE;
    for (size_t i = 1; i < COUNT_OF(cache->root_slots); i++) {
        remote_address other = cache->root_slots[i];
        if (MAX(other, slot) - MIN(other, slot) <= MAX_SLOT_DISTANCE) {
            start = MIN(start, other);
            end = MAX(end, other + SLOT_SIZE);
        }
    }
    cache->c_stack = (struct extent){start, end - start};
}

static bool has_slot(const struct stack_cache *cache, remote_address slot)
{
    for (size_t i = 0; i < COUNT_OF(cache->root_slots); i++)
        if (cache->root_slots[i] == slot)
            return true;
    return false;
}

void await_chain_note_root(struct walk *walk, const struct sighting *root)
{
    struct stack_cache *cache = walk->cache;
    for (size_t i = 0; i < COUNT_OF(cache->root_slots); i++)
        if (root_in_slot(walk, i) == root->address)
            return;
    // A shim is on the C stack, and so is what stood in its place before there were shims.
    remote_address start = walk->layout->owner_first_shim == ABSENT
                               ? view_word(walk->thread, walk->layout->thread_current_frame)
                               : root->frame.previous;
    if (walk_is_in_chunk(walk, start))
        return;
    struct view words = snapshot_read_now(walk->snapshot, start, PAGE_BYTES);
    size_t at = 0;
    while (at < words.size && view_word(words, (int64_t)at) != root->frame.generator)
        at += SLOT_SIZE;
    if (at < words.size && !has_slot(cache, start + at)) {
        add_slot(cache, start + at);
        walk->c_stack = (struct view){0}; // the copy is of the old extent
    }
}

static void descend(struct walk *walk, remote_address address)
{
    for (int i = 0; address && i < MAX_GENERATORS_FOLLOWED; i++) {
        struct sighting *seen = sighting_identify(walk, address, walk->sample_look, 0);
        const struct raw_frame *frame = sighting_frame(walk, seen);
        if (!frame || !frame->generator || frame->is_executing)
            return;
        address = frame_awaited(walk->layout, frame, seen->bytes);
    }
}

void await_chain_copy(struct walk *walk)
{
    for (size_t i = 0; i < COUNT_OF(walk->cache->root_slots); i++)
        descend(walk, root_in_slot(walk, i));
}

const struct raw_frame *await_chain_root(struct walk *walk)
{
    const struct raw_frame *root = NULL;
    for (size_t i = 0; i < COUNT_OF(walk->cache->root_slots); i++) {
        remote_address address = root_in_slot(walk, i);
        const struct raw_frame *frame =
            address ? sighting_frame(walk, sighting_identify(walk, address, walk->sample_look, 0))
                    : NULL;
        if (!frame || !frame->generator)
            continue;
        if (root && root->address != address)
            return NULL;
        root = frame;
    }
    return root;
}
