// Three kinds of frames lie outside the chunk:
//
// - Generators. One can yield, end, or give its address to another at any moment.
// - Shims, which stand on the C stack for a call from C, and are overwritten when it returns.
// - Ordinary frames in an older chunk, or where a frame evaluator (PEP 523) has put them. These
//   mostly stand still.
//
// A link is followed from callee to caller, through the sightings so far. While a call in it is not
// proven, we look again at that call's frames, and follow it anew.
#include "cpython/stack/stack_link.h"

#include "cpython/stack/await_chain.h"
#include "cpython/stack/call_find.h"
#include "cpython/stack/chunk.h"
#include "cpython/stack/known_calls.h"
#include "cpython/stack/link_follow.h"

#define FRAMES_COMPARED 8 // under the link, by each further look
#define LOOKS_PER_ROUND 6
#define FIRST_PATIENCE 6
#define MAX_PATIENCE 16
#define ROUNDS_PER_DECISION 3
#define OFTEN_MOVED (UINT8_MAX / 8)

static bool has_leaf_on_top(const struct link *link, size_t look)
{
    const struct raw_frame *leaf = link->lower;
    return !leaf ||
           link->walk->reader->looks.items[look].top == leaf->address + leaf->code->frame_size;
}

// The chunk cannot say whether a generator runs above its leaf, and the thread state is from
// another moment. The first copy of that with the leaf on top decides. A leaf that is too quick to
// be seen on both sides of that copy is likely to be there if its callers are.
static enum confidence find_deciding_look(struct link *link)
{
    struct walk *walk = link->walk;
    enum confidence best = UNKNOWN;
    for (size_t look = link->first_deciding; best != PROVEN && look < walk->reader->looks.count;
         look++) {
        if (!has_leaf_on_top(link, look))
            continue;
        bool is_sure = look == walk->sample_look || look_is_within(walk, look, link->depth);
        if (is_sure || (best == UNKNOWN && look_is_within(walk, look, link->depth - 1))) {
            best = is_sure ? PROVEN : LIKELY;
            link->at = link->since = look;
        }
    }
    return best;
}

// The stages of a quick pipeline keep calling functions. The sample's own copy of the thread state
// then favours the stage that calls least, which a later one does not.
static bool should_decide_later(const struct link *link)
{
    if (!link->lower || frame_instruction(link->lower) != INSTRUCTION_ITERATE ||
        !walk_is_predictable(link->walk))
        return false;
    uint8_t *moves = &link->lower->code->moves, earlier = *moves;
    *moves += (has_leaf_on_top(link, link->walk->sample_look) ? 0 : UINT8_MAX / 16) - earlier / 16;
    return earlier > OFTEN_MOVED;
}

// The sample found the leaf making another call, and only a later look has it back at its loop.
static bool has_left_another_call(const struct link *link)
{
    return link->lower && link->lower_unit != link->lower->unit &&
           frame_instruction(link->lower) == INSTRUCTION_CALL &&
           link->since != link->walk->sample_look;
}

static void follow_generator_above_leaf(struct link *link)
{
    struct walk *walk = link->walk;
    const struct raw_frame *leaf = link->lower;
    bool is_expected = !leaf || frame_resumes_generators(leaf);
    enum confidence confidence = find_deciding_look(link);
    if ((link->is_undecided = leaf && leaf->code->runs_generators && confidence != PROVEN))
        link_weaken(link, LIKELY);
    if (confidence == UNKNOWN && !is_expected)
        return;
    remote_address address =
        call_find_generator(link, walk->reader->looks.items[link->since].generator);
    if (!address)
        return;

    const struct raw_frame *seen = sighting_frame(walk, link_visit(link, address, link->depth));
    if (seen && seen->generator) {
        const struct sighting *running = link_find_running(link, seen);
        array_push(link->found, *seen);
        link->found->items->unit = running ? running->frame.unit : UNKNOWN_UNIT;
        link_weaken(link, frame_line(link->found->items) ? PROVEN : LIKELY);
        link_follow(link, link->found->items);
    } else {
        link_add_gap(link);
    }
    // Unless the leaf could have resumed it and stayed, it is of whatever took the leaf's place, or
    // a successor of the leaf's own caller.
    if (link->confidence == UNKNOWN && !is_expected &&
        !(frame_can_have_callee(leaf) && walk_is_in_chunk(walk, leaf->previous) &&
          look_is_within(walk, link->since, link->depth)))
        link->found->count = 0;
    if (has_left_another_call(link))
        link->found->count = 0;
}

// A frame evaluator can run a frame from anywhere. Only the thread state's own pointer shows it.
static bool follow_evaluated_leaf(struct link *link)
{
    struct walk *walk = link->walk;
    if (link->lower && !frame_can_have_callee(link->lower))
        return false;
    remote_address address = view_word(walk->thread, walk->layout->thread_current_frame);
    if (walk->layout->cframe_current_frame != ABSENT)
        address = python_field(walk->codes->python, address, walk->layout->cframe_current_frame);
    struct raw_frame frame;
    if (link_ends_at(link, address) || sighting_next(walk, address, NULL) ||
        !walk_fetch_frame(walk, address, 0, &frame) || frame.owner != OWNER_THREAD ||
        !frame_has_started(&frame) || frame_is_remnant(&frame))
        return false;
    array_push(link->found, frame);
    link_follow_settled(link);
    return link->confidence == PROVEN && link->kept == walk->reader->frames.count;
}

// Most calls from C need no look at their shim.
static bool is_known_direct_call(const struct link *link)
{
    const struct walk *walk = link->walk;
    const struct raw_frame *lower = link->lower;
    int32_t site;
    if (!known_calls_find(walk->codes, lower, link->upper, &site) ||
        (lower ? site != lower->unit : !chunk_is_root(walk->layout, walk->chunk_copy)))
        return false;
    return (lower && !frame_resumes_generators(lower)) ||
           link_ends_at(link, walk->reader->looks.items[walk->sample_look].generator);
}

static void start_over(struct link *link)
{
    link->found->count = link->visited_count = link->doubted_start = link->doubted_end = 0;
    link->confidence = PROVEN;
    link->is_undecided = link->has_new_call = false;
    link->at = link->since = link->walk->sample_look;
    link->kept = link->walk->reader->frames.count;
    link->lower_unit = link->lower ? link->lower->unit : UNKNOWN_UNIT;
}

static void solve(struct link *link)
{
    start_over(link);
    if (!link->upper)
        follow_generator_above_leaf(link);
    else if (!is_known_direct_call(link))
        link_follow(link, link->upper);
}

static bool can_repeat(const struct link *link)
{
    return link->is_undecided || (link->walk->may_run && walk_is_predictable(link->walk));
}

static void look_again(const struct link *link, const struct raw_frame *last)
{
    struct walk *walk = link->walk;
    const struct raw_frame *first = last - MIN(last - walk->reader->sample.items, FRAMES_COMPARED);
    while (last->address - first->address > PAGE_BYTES)
        first++;
    for (size_t i = link->doubted_start;
         i < (can_repeat(link) ? link->doubted_end : link->visited_count); i++)
        sightings_want(walk, link->visited[i]);
    if (link->is_undecided && walk->cache->recent[0])
        sightings_want(walk, walk->cache->recent[0]);
    sightings_look(
        walk,
        (struct extent){first->address, last->address + walk->layout->frame_size - first->address},
        link->is_undecided, can_repeat(link) ? LOOKS_PER_ROUND : 1);
}

// Where nothing repeats, a look helps only with a gap or a call that is new to us, and only while
// the looks before have got further.
static bool is_worth_a_look(const struct link *link, bool has_got_further)
{
    if (can_repeat(link))
        return link->confidence != PROVEN;
    return has_got_further &&
           (link->confidence == UNKNOWN || (link->confidence == LIKELY && link->has_new_call));
}

// Looks again for as long as that has lately paid off at this function.
static void solve_patiently(struct link *link)
{
    struct walk *walk = link->walk;
    const struct raw_frame *last = link->upper ? link->upper : link->lower;
    solve(link);
    if (!last)
        return;
    int rounds = 0, limit = last->code->patience ? last->code->patience : FIRST_PATIENCE;
    size_t reached = 0;
    while (is_worth_a_look(link, !rounds || link->visited_count > reached) && rounds < limit &&
           !sightings_are_full(walk)) {
        // In a loop, a generator that does not come back to the leaf ran above another.
        if (++rounds % ROUNDS_PER_DECISION == 0 && link->confidence == UNKNOWN &&
            walk_is_predictable(walk) && look_is_outside(walk, link->since, link->depth))
            link->first_deciding = link->since + 1;
        reached = link->visited_count;
        look_again(link, last);
        solve(link);
    }
    walk->is_looping |= rounds && link->found->count;
    if (rounds)
        last->code->patience = link->confidence == PROVEN ? CLAMP(3 * rounds, limit, MAX_PATIENCE)
                                                          : MAX(limit - 1 - limit / 8, 1);
}

static void remember_for_next_read(const struct link *link)
{
    struct walk *walk = link->walk;
    if (link->found->count || (link->lower && frame_resumes_generators(link->lower)))
        for (size_t i = link->visited_count; i-- > 0;)
            sightings_remember(walk, link->visited[i]);
    const struct raw_frame *root = link->found->count ? array_last(link->found) : NULL;
    const struct sighting *running =
        root && root->generator && walk->may_run && walk->cache->lead_looks
            ? link_find_running(link, root)
            : NULL;
    if (running && !running->outer)
        await_chain_note_root(walk, running);
}

void stack_link(struct walk *walk, size_t depth)
{
    struct stack_reader *reader = walk->reader;
    const raw_frames *sample = &reader->sample;
    struct link link = {walk, depth, depth < sample->count ? &sample->items[depth] : NULL,
                        depth ? &sample->items[depth - 1] : NULL, .found = &reader->scratch};
    start_over(&link);
    if (link.upper || !follow_evaluated_leaf(&link)) {
        link.first_deciding = walk->sample_look + (!link.upper && should_decide_later(&link));
        solve_patiently(&link);
        if (link_has_reached_settled(&link))
            link_follow_settled(&link);
    }
    if (!link.upper && link.kept != reader->frames.count) // Then it ran under the leaf.
        return;
    remember_for_next_read(&link);

    reader->frames.count = link.kept;
    if (link.lower && !link.upper && link.found->count)
        array_last(&reader->frames)->unit = link.lower_unit;
    for (size_t i = link.found->count; i-- > 0;)
        array_push(&reader->frames, link.found->items[i]);
}
