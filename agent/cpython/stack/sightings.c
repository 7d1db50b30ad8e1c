#include "cpython/stack/sightings.h"

#define USUAL_COPY_SIZE 1024 // with the locals and the value stack
#define SPARE_GUESSES 2 // frames of earlier reads, for a loop whose generator is not always seen
#define MAX_LEAD_LOOKS 6
#define READS_TO_FORGET 64
#define READS_TO_FORGET_LATENESS 16

// A generator's item in the thread's list of exception states lies this far before its frame.
static size_t item_distance(const struct layout *layout)
{
    return layout->generator_frame - layout->generator_exception_item;
}

// The list ends with an item of the thread state's own.
static remote_address frame_of_item(const struct walk *walk, remote_address item)
{
    bool is_end = !item || item - walk->state->address < (size_t)walk->layout->thread_size;
    return is_end ? 0 : item + item_distance(walk->layout);
}

struct sighting *sighting_next(struct walk *walk, remote_address address, struct sighting *last)
{
    struct sighting *all = walk->reader->sightings.items;
    for (size_t i = last ? last - all + 1 : 0; i < walk->reader->sightings.count; i++)
        if (all[i].address == address)
            return &all[i];
    return NULL;
}

const struct raw_frame *sighting_frame(struct walk *walk, struct sighting *sighting)
{
    struct raw_frame *frame = &sighting->frame;
    if (!sighting->is_decoded)
        sighting->is_frame =
            frame_decode(walk->codes, sighting->address, sighting->bytes, frame)
                ? !frame_is_remnant(frame)
                : frame_decode_ended(walk->codes, sighting->address, sighting->bytes, frame);
    sighting->is_decoded = true;
    return sighting->is_frame ? frame : NULL;
}

static bool is_of(struct walk *walk, struct sighting *sighting, const struct raw_frame *frame)
{
    return sighting->address == frame->address && sighting_frame(walk, sighting) &&
           sighting->frame.code == frame->code;
}

struct sighting *sighting_next_of(struct walk *walk, const struct raw_frame *frame,
                                  struct sighting *last)
{
    do
        last = sighting_next(walk, frame->address, last);
    while (last && !is_of(walk, last, frame));
    return last;
}

const struct sighting *sighting_beside(struct walk *walk, const struct raw_frame *frame,
                                       struct sighting *other)
{
    struct sighting *each = other;
    while (each > walk->reader->sightings.items && each[-1].look == other->look)
        each--;
    for (; each <= array_last(&walk->reader->sightings) && each->look == other->look; each++)
        if (is_of(walk, each, frame))
            return each;
    return NULL;
}

bool sightings_are_full(const struct walk *walk)
{
    return MAX(walk->reader->sightings.count, walk->reader->looks.count) >= MAX_SIGHTINGS;
}

void sightings_want(struct walk *walk, remote_address address)
{
    array_each(wanted, &walk->reader->wanted)
        if (wanted->address == address)
            return;
    const struct sighting *first = sighting_next(walk, address, NULL);
    if (first && !first->bytes.size) // It would fail all that follows it.
        return;
    bool is_size_known = first && first->is_frame && first->frame.code;
    size_t size = is_size_known ? MIN(first->frame.code->frame_size, PAGE_BYTES) : USUAL_COPY_SIZE;
    array_push(&walk->reader->wanted, (struct extent){address, size});
}

// Wants the running generators as far as they are known, but for those seen from look `since` on.
static void want_running(struct walk *walk, size_t since)
{
    remote_address address = array_last(&walk->reader->looks)->generator;
    for (int i = 0; address && i < MAX_GENERATORS_FOLLOWED; i++) {
        remote_address outer = 0;
        bool is_seen = false;
        for (struct sighting *each = NULL; (each = sighting_next(walk, address, each));) {
            is_seen |= each->look >= since;
            outer = each->is_running ? each->outer : outer;
        }
        if (!is_seen)
            sightings_want(walk, address);
        address = outer;
    }
}

static size_t add_wanted(struct walk *walk)
{
    size_t first = walk->snapshot->regions.count, distance = item_distance(walk->layout);
    array_each(wanted, &walk->reader->wanted)
        snapshot_add(walk->snapshot, wanted->address - distance, distance + wanted->size);
    return first;
}

static void keep_wanted(struct walk *walk, size_t region)
{
    const struct layout *layout = walk->layout;
    size_t distance = item_distance(layout);
    array_each(wanted, &walk->reader->wanted) {
        if (sightings_are_full(walk))
            return;
        struct view copy = snapshot_view(walk->snapshot, region++);
        if (!copy.size) // It is near the end of a mapping, or something before it was unmapped.
            copy = snapshot_read_now(walk->snapshot, wanted->address - distance,
                                     distance + layout->frame_size);
        remote_address item = view_word(copy, layout->exception_item_previous);
        array_push(&walk->reader->sightings,
                   (struct sighting){
                       wanted->address, view_from(copy, distance), walk->reader->looks.count - 1,
                       .is_running = item > PAGE_BYTES && item % sizeof item == 0,
                       .has_ended = view_byte(copy, layout->generator_state -
                                                        layout->generator_exception_item) ==
                                    layout->generator_state_ended,
                       .outer = frame_of_item(walk, item)});
    }
}

// `before` and `after` are the regions of the chunk's copies.
static void add_look(struct walk *walk, struct view thread, remote_address window, size_t before,
                     size_t after)
{
    remote_address item = view_word(thread, walk->layout->thread_exception_stack);
    array_push(&walk->reader->looks,
               (struct look){frame_of_item(walk, item),
                             view_word(thread, walk->layout->thread_chunk_top), window,
                             .chunk = {snapshot_view(walk->snapshot, before),
                                       snapshot_view(walk->snapshot, after)}});
}

// `more` is for the sample alone, and is copied last.
static bool take_look(struct walk *walk, struct extent chunk, struct extent c_stack,
                      const extents *more)
{
    struct snapshot *snapshot = walk->snapshot;
    size_t before = snapshot_add(snapshot, chunk.address, chunk.size);
    size_t thread = walk_add_thread(walk);
    size_t roots = snapshot_add(snapshot, c_stack.address, c_stack.size), frames = add_wanted(walk);
    size_t after =
        snapshot_add(snapshot, chunk.address, walk->reader->wanted.count ? chunk.size : 0);
    if (more)
        snapshot_add_likely(snapshot, more);
    if (!walk_take_snapshot(walk, thread))
        return false;
    walk->c_stack = snapshot_view(snapshot, roots);
    add_look(walk, walk->thread, chunk.address, before, after);
    keep_wanted(walk, frames);
    walk->reader->wanted.count = 0;
    return true;
}

void sightings_look(struct walk *walk, struct extent window, bool with_thread, int count)
{
    struct snapshot *snapshot = walk->snapshot;
    struct stack_reader *reader = walk->reader;
    size_t region = snapshot_add(snapshot, window.address, window.size);
    for (int i = 0; i < count; i++) {
        snapshot_add(snapshot, walk->state->address, with_thread ? walk->layout->thread_size : 0);
        add_wanted(walk);
        snapshot_add(snapshot, window.address, window.size);
    }
    snapshot_take(snapshot);
    for (int i = 0; i < count; i++) {
        size_t after = region + 2 + reader->wanted.count;
        add_look(walk, snapshot_view(snapshot, region + 1), window.address, region, after);
        keep_wanted(walk, region + 2);
        region = after;
    }
    reader->wanted.count = 0;
}

// A look at frames alone is the quickest.
static void look_at_wanted(struct walk *walk)
{
    remote_address generator = array_last(&walk->reader->looks)->generator;
    size_t frames = add_wanted(walk);
    snapshot_take(walk->snapshot);
    array_push(&walk->reader->looks, (struct look){.generator = generator});
    keep_wanted(walk, frames);
    walk->reader->wanted.count = 0;
}

static size_t find_recent(const struct stack_cache *cache, remote_address address)
{
    size_t at = 0;
    while (at < COUNT_OF(cache->recent) && cache->recent[at] != address)
        at++;
    return at;
}

// Copies the generators that the sample's look named and did not have.
static void chase(struct walk *walk)
{
    for (int i = 0; i < MAX_GENERATORS_FOLLOWED; i++) {
        want_running(walk, walk->sample_look);
        if (!walk->reader->wanted.count)
            break;
        look_at_wanted(walk);
    }
}

// Lead looks are worth their cost where generators are at new addresses, and gone before we come.
static void learn_from_chase(struct walk *walk, size_t first)
{
    struct stack_cache *cache = walk->cache;
    size_t surprises = 0;
    bool is_late = false;
    for (size_t i = first; i < walk->reader->sightings.count; i++) {
        const struct sighting *sighting = &walk->reader->sightings.items[i];
        surprises += find_recent(cache, sighting->address) == MAX_RECENT_FRAMES;
        is_late |= !sighting->is_running;
    }
    if (!surprises)
        return;
    cache->surprises += cache->surprises < UINT8_MAX;
    cache->last_surprise_read = cache->reads;
    if (is_late && !walk_is_predictable(walk)) {
        cache->lead_looks = MIN(MAX(cache->lead_looks, surprises) + 1, MAX_LEAD_LOOKS);
        cache->last_late_read = cache->reads;
    }
}

// Their number must not depend on what they find, or the sample's moment would.
static bool take_lead_looks(struct walk *walk)
{
    for (size_t i = 0; i < walk->cache->lead_looks; i++) {
        if (!take_look(walk, (struct extent){0}, (struct extent){0}, NULL))
            return false;
        // The sample copies them all again.
        want_running(walk, i + 1 < walk->cache->lead_looks ? 0 : SIZE_MAX);
    }
    return true;
}

bool sightings_take_sample(struct walk *walk, struct extent chunk)
{
    struct stack_reader *reader = walk->reader;
    struct stack_cache *cache = walk->cache;
    snapshot_begin(walk->snapshot, walk->codes->python->memory);
    array_reserve(&reader->sightings, MAX_SIGHTINGS); // so that they never move
    reader->looks.count = reader->sightings.count = reader->wanted.count = 0;
    if (cache->reads - cache->last_surprise_read > READS_TO_FORGET)
        cache->surprises = 0;
    if (cache->reads - cache->last_late_read > READS_TO_FORGET_LATENESS)
        cache->lead_looks = 0;
    if (cache->reads - cache->last_remembering_read > READS_TO_FORGET)
        cache->recent[0] = 0;

    if (!take_lead_looks(walk))
        return false;
    size_t guesses = (walk->may_run ? SPARE_GUESSES : 0) +
                     (walk_is_predictable(walk) ? cache->last_read_count : 0);
    for (size_t i = 0; i < MIN(guesses, COUNT_OF(cache->recent)) && cache->recent[i]; i++)
        sightings_want(walk, cache->recent[i]);
    cache->last_read_count = 0;
    walk->sample_look = reader->looks.count;
    if (!take_look(walk, chunk, cache->lead_looks ? cache->c_stack : (struct extent){0},
                   &cache->likely))
        return false;

    size_t foreseen = reader->sightings.count;
    chase(walk);
    learn_from_chase(walk, foreseen);
    return true;
}

void sightings_remember(struct walk *walk, remote_address address)
{
    struct stack_cache *cache = walk->cache;
    size_t at = MIN(find_recent(cache, address), COUNT_OF(cache->recent) - 1);
    memmove(cache->recent + 1, cache->recent, at * sizeof address);
    cache->recent[0] = address;
    cache->last_read_count++;
    cache->last_remembering_read = cache->reads;
}

struct sighting *sighting_identify(struct walk *walk, remote_address address, size_t since,
                                   size_t depth)
{
    struct sighting *before = NULL, *first;
    while ((first = sighting_next(walk, address, before)) && first->look < since)
        before = first;
    if (!first && !sightings_are_full(walk)) {
        sightings_want(walk, address);
        look_at_wanted(walk);
        first = sighting_next(walk, address, before);
    }
    if (!first)
        return &walk->reader->nothing_seen;

    // Where nothing repeats, the nearest sightings are all that there will be.
    const struct raw_frame *frame = sighting_frame(walk, first);
    if (!walk_is_predictable(walk)) {
        const struct raw_frame *was =
            before && before->is_running ? sighting_frame(walk, before) : NULL;
        if (was && !frame)
            return before;
        if (frame && frame->code &&
            ((was && was->code == frame->code) || !look_is_outside(walk, first->look, depth)))
            return first;
    }
    // In a loop, functions take turns at one address.
    for (struct sighting *each = first; each; each = sighting_next(walk, address, each))
        if (look_is_within(walk, each->look, depth) && sighting_frame(walk, each) &&
            (each == first || each->is_running || !each->frame.generator))
            return each;
    return first;
}
