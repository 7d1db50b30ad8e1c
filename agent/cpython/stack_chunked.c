// The first copy of the chunk is the sample: the goal. It is read before anything else, since a
// read stalls the target at its next write to those bytes, and would catch it there too often.
//
// Generators' frames, the shims of calls from C and older chunks lie elsewhere. They are from other
// moments, and count only between two copies of the chunk that agree with the goal. Retrying keeps
// the goal: taking a new one would favour slow functions.
#include "cpython/leaf.h"
#include "cpython/pipeline.h"

#define MAX_ATTEMPTS 64
#define MIN_ATTEMPTS 8
#define MAX_REGIONS_COPIED 1024 // by all the attempts
#define ATTEMPTS_TO_RECUR 24
#define ATTEMPTS_BEFORE_PIPELINE 16 // where generators keep their address
#define CHUNK_SLACK 1024
#define MAX_CHUNK_SIZE (4 * MIB)
#define SHIM_MEMORY_READS 1024 // a fiber's stack may become heap
#define ELSEWHERE_MEMORY_READS 64

static bool take(struct attempt *attempt)
{
    struct walk *walk = attempt->walk;
    const struct stack_habits *habits = walk->habits;
    size_t size = habits->chunk ? habits->chunk_used : 0;

    snapshot_begin(walk->snapshot, walk->codes->python->memory);
    size_t before = snapshot_add(walk->snapshot, habits->chunk, size);
    // The thread state says whether a generator runs, so it belongs just after the goal. A retry
    // needs its two copies of the chunk as close together as they can be.
    if (!attempt->number)
        walk_add_thread(walk);
    snapshot_add_likely(walk->snapshot, &habits->elsewhere);
    size_t after = snapshot_add(walk->snapshot, habits->chunk, habits->elsewhere.count ? size : 0);
    if (attempt->number)
        walk_add_thread(walk);
    if (!walk_take_snapshot(walk))
        return false;

    remote_address top = view_word(walk->thread, walk->layout->thread_chunk_top);
    attempt->before = (struct chunk){habits->chunk, snapshot_view(walk->snapshot, before), top};
    attempt->after = (struct chunk){habits->chunk, snapshot_view(walk->snapshot, after), top};
    return true;
}

static bool is_in_our_chunk(const struct attempt *attempt)
{
    return view_word(attempt->walk->thread, attempt->walk->layout->thread_chunk) ==
           attempt->before.address;
}

// Scans the snapshot into the goal. If it is not of the whole chunk, corrects the habits instead.
static bool choose_goal(struct attempt *attempt)
{
    struct walk *walk = attempt->walk;
    struct stack_habits *habits = walk->habits;
    raw_frames *goal = &walk->reader->goal;
    const struct chunk *chunk = &attempt->before;
    goal->count = 0;
    if (!is_in_our_chunk(attempt) || (chunk->address && !chunk->copy.size)) {
        // A thread that keeps crossing to a new chunk gets a few tries at the one first seen.
        if (attempt->number % 4 == 0) {
            habits->chunk = view_word(walk->thread, walk->layout->thread_chunk);
            habits->chunk_used = PAGE_BYTES;
        }
        return false;
    }
    attempt->is_root_chunk = chunk_is_root(walk->layout, chunk);
    if (!chunk->address)
        return true;

    size_t limit = MIN(view_word(chunk->copy, walk->layout->chunk_size), MAX_CHUNK_SIZE);
    if (!chunk_scan(walk->codes, chunk, goal)) {
        habits->chunk_used = MIN(habits->chunk_used * 4, limit);
        return false;
    }
    size_t used = goal->count ? array_last(goal)->address - chunk->address : 0;
    used = MAX(used + CHUNK_SLACK, habits->chunk_used - habits->chunk_used / 64);
    habits->chunk_used = MIN(used, MAX(limit, CHUNK_SLACK));
    return goal->count || attempt->is_root_chunk;
}

// Puts the whole stack into the reader's result. False if the snapshot does not prove one.
static bool link_stack(struct attempt *attempt)
{
    attempt->walk->reader->frames.count = 0;
    attempt->is_late = attempt->has_missed_generator = false;
    if (!attempt_link_goal(attempt) || !leaf_link(attempt) || attempt->has_missed_generator)
        return false;
    return attempt->doubts_leaf || !attempt->depth ||
           attempt_compare_afterwards(attempt) != DISAGREES;
}

static bool link_pipeline(const struct attempt *first)
{
    struct attempt attempt = {first->walk, first->goal, .before = first->before,
                              .is_root_chunk = first->is_root_chunk};
    first->walk->reader->frames.count = 0;
    return pipeline_read(&attempt) && link_stack(&attempt);
}

static void learn(struct walk *walk, bool is_linked)
{
    struct stack_habits *habits = walk->habits;
    if (walk->snapshot->used.count)
        habits->reads_without_need = 0;
    if (walk->snapshot->used.count ? is_linked || walk->snapshot->fetched_late
                                   : ++habits->reads_without_need == ELSEWHERE_MEMORY_READS)
        snapshot_remember(walk->snapshot, &habits->elsewhere);
}

static bool has_attempts_left(const struct attempt *attempt)
{
    return attempt->number < MIN_ATTEMPTS ||
           (attempt->number < MAX_ATTEMPTS && attempt->walk->regions_copied < MAX_REGIONS_COPIED);
}

// Frames that were not foreseen are read late, and by then a tight loop may have gone all the way
// round. They do only for code that shows itself to be no such loop, by not coming back to the
// goal.
static bool pursue_goal(struct attempt *attempt)
{
    struct walk *walk = attempt->walk;
    struct stack_reader *reader = walk->reader;
    bool has_spare = false;
    int pipeline_turn = walk->layout->is_free_threaded ? 0 : ATTEMPTS_BEFORE_PIPELINE;
    // Of several stages, the other way would favour the first, which is the easiest to prove.
    if (pipeline_is_long(attempt->goal)) {
        if (link_pipeline(attempt))
            return true;
        pipeline_turn = MAX_ATTEMPTS;
    }
    for (attempt->number = 0;;) {
        if (attempt->number && !(is_in_our_chunk(attempt) && attempt_starts_at_goal(attempt))) {
            attempt->has_left = true;
            attempt->sightings = 0;
        } else {
            bool is_linked = link_stack(attempt);
            learn(walk, is_linked);
            if (is_linked && !attempt->is_late)
                return true;
            if (is_linked)
                raw_frames_swap(&reader->frames, &reader->spare);
            has_spare = !attempt->has_left && (has_spare || is_linked);
            if (attempt->number >= pipeline_turn) {
                if (link_pipeline(attempt))
                    return true;
                pipeline_turn = MAX_ATTEMPTS;
            }
        }
        leaf_foresee(attempt);
        attempt->number++;
        if (!has_attempts_left(attempt) || (has_spare && attempt->number == ATTEMPTS_TO_RECUR))
            break;
        if (!take(attempt))
            return false;
    }
    if (has_spare)
        raw_frames_swap(&reader->frames, &reader->spare);
    else
        attempt_give_up(attempt);
    return true;
}

bool walk_chunked_stack(struct walk *walk)
{
    if (++walk->habits->reads % SHIM_MEMORY_READS == 0)
        memset(walk->habits->shims, 0, sizeof walk->habits->shims);
    for (struct attempt attempt = {.walk = walk, .goal = &walk->reader->goal};
         has_attempts_left(&attempt); attempt.number++) {
        if (!take(&attempt))
            return false;
        if (choose_goal(&attempt))
            return pursue_goal(&attempt);
    }
    walk_add_gap(walk);
    return true;
}
