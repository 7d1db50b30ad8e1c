#include "cpython/stack/call_confirm.h"

#include "cpython/stack/known_calls.h"

#define LOOKS_TO_STAND_STILL 6

// What one sighting of the caller says.
enum evidence {
    NONE,
    CLUE,     // it holds the callee, which may have changed since
    TOGETHER, // the two were seen at once, and fit
    IN_PLACE, // and the chunk was as in the sample
};

static enum evidence weigh_call(const struct link *link, const struct sighting *caller,
                                const struct raw_frame *callee)
{
    if ((caller->frame.generator && !caller->is_running) ||
        !known_calls_allow(link->walk->codes, &caller->frame, callee))
        return NONE;
    bool is_held = link_holds(link, &caller->frame, caller->bytes, callee);
    if (!look_is_within(link->walk, caller->look, link->depth + 1))
        return is_held ? CLUE : NONE;
    // The look may have come between two calls of it.
    callee->code->is_called_plainly |= is_held;
    return is_held || !callee->code->is_called_plainly || callee->previous != caller->address
               ? IN_PLACE
               : CLUE;
}

// Whether its address held nothing else from the sample until this look, and still had it then.
static bool has_lasted(const struct link *link, const struct raw_frame *frame, size_t look)
{
    for (struct sighting *each = NULL; (each = sighting_next(link->walk, frame->address, each));) {
        if (each->look >= link->since && (each->has_ended || !sighting_frame(link->walk, each) ||
                                          each->frame.code != frame->code))
            return false;
        if (each->look >= look)
            return true;
    }
    return false;
}

// A loop holds its generator also while its body calls something else. But a call that has lasted
// through all our looks is no such moment.
static bool may_resume(const struct link *link, const struct raw_frame *caller,
                       const struct raw_frame *generator)
{
    if (known_calls_allow(link->walk->codes, caller, generator))
        return true;
    size_t looks = 0;
    for (struct sighting *each = NULL; (each = sighting_next_of(link->walk, caller, each)); looks++)
        if (each->frame.unit != caller->unit)
            return false;
    return frame_can_have_callee(caller) && (!link->walk->may_run || looks >= LOOKS_TO_STAND_STILL);
}

static enum evidence weigh_resumption(const struct link *link, struct sighting *caller,
                                      const struct raw_frame *callee)
{
    struct walk *walk = link->walk;
    if (caller->frame.generator && !caller->is_running) {
        if (!caller->frame.code->is_coroutine || caller->has_ended ||
            frame_awaited(walk->layout, &caller->frame, caller->bytes) != callee->address)
            return NONE;
        return has_lasted(link, callee, caller->look) ? TOGETHER : NONE;
    }
    if (!may_resume(link, &caller->frame, callee) ||
        look_is_outside(walk, caller->look, link->depth))
        return NONE;
    const struct sighting *beside = sighting_beside(walk, callee, caller);
    if (beside && beside->is_running &&
        (beside->outer == caller->address || !caller->frame.generator))
        return look_is_within(walk, caller->look, link->depth) ? IN_PLACE : TOGETHER;
    // A coroutine and its callee can both hand their addresses to the next two.
    if (caller->frame.code->is_coroutine && !has_lasted(link, callee, caller->look))
        return NONE;
    bool is_next = caller->look - link->at <= 1;
    return is_next && link_holds(link, &caller->frame, caller->bytes, callee) ? CLUE : NONE;
}

// The thread state named it with the callee on top, and it had ended by the very next look. Another
// would have had to begin and end in that moment.
static bool has_just_ended(const struct link *link, const struct sighting *caller,
                           const struct raw_frame *callee)
{
    const struct look *sample = &link->walk->reader->looks.items[link->walk->sample_look];
    return callee == link->upper && caller->has_ended &&
           caller->look - link->walk->sample_look <= 1 && sample->generator == caller->address &&
           sample->top == callee->address + callee->code->frame_size;
}

enum confidence call_confirm(struct link *link, struct raw_frame *caller,
                             const struct raw_frame *callee, bool is_named)
{
    struct walk *walk = link->walk;
    enum evidence best = NONE;
    bool was_known = known_calls_find(walk->codes, caller, callee, &caller->unit);
    // A callee in the chunk named an address. It meant this frame if that ran there just before the
    // sample, or while the callee was still there.
    bool is_meant = false;
    for (struct sighting *each = NULL; (each = sighting_next_of(walk, caller, each));) {
        enum evidence evidence = callee->generator ? weigh_resumption(link, each, callee)
                                                   : weigh_call(link, each, callee);
        bool is_enclosed = !callee->generator && look_is_within(walk, each->look, link->depth + 1);
        if (evidence > MAX(best, CLUE) ||
            (caller->unit == UNKNOWN_UNIT && (evidence || is_enclosed)))
            caller->unit = each->frame.unit;
        best = MAX(best, is_named && has_just_ended(link, each, callee) ? TOGETHER : evidence);
        is_meant |=
            is_enclosed || (!callee->generator && each->look < link->since && each->is_running);
    }
    if (best >= TOGETHER)
        known_calls_add(walk->codes, caller, callee);
    link->has_new_call |= !was_known || caller->unit == UNKNOWN_UNIT;
    if (best == IN_PLACE)
        return PROVEN;
    return was_known || best == TOGETHER || (is_named && (best || is_meant)) ? LIKELY : UNKNOWN;
}

// A gap may hide one.
static bool has_generator_under(const struct link *link)
{
    array_each(frame, &link->walk->reader->frames)
        if (frame->generator || !frame->code)
            return true;
    return false;
}

// Whether it ran with no other generator between it and the frames under the link.
static bool is_directly_above(const struct link *link, const struct sighting *generator)
{
    remote_address previous = generator->frame.previous;
    return generator->is_running && previous && link_ends_at(link, generator->outer) &&
           (generator->outer || !has_generator_under(link)) &&
           (previous == link_lower_address(link) || !walk_is_in_chunk(link->walk, previous));
}

static bool is_seen_in_place(struct link *link, const struct raw_frame *generator)
{
    // Above the leaf, it could also be the leaf's own caller, in a later call. So a call that is
    // new needs the leaf to hold it, or to be named by it.
    bool is_plausible = link->upper || link_knows_call(link, link->lower, generator) ||
                        link_lower_holds(link, generator);
    for (struct sighting *each = NULL; (each = sighting_next_of(link->walk, generator, each));) {
        remote_address caller = each->frame.previous;
        if (is_directly_above(link, each) && look_is_within(link->walk, each->look, link->depth))
            return is_plausible || (link_skip_shims(link, link->depth, &caller) &&
                                    caller == link_lower_address(link));
    }
    return false;
}

// The leaf's copy is from just before the thread state's, and may not have reached the call, or
// have left it. Then the call's known `site` is better. False if more looks would tell.
static bool choose_leaf_unit(struct link *link, const struct raw_frame *generator, int32_t site)
{
    const struct raw_frame *leaf = link->lower;
    bool may_call = known_calls_allow(link->walk->codes, leaf, generator);
    if (may_call &&
        (site == UNKNOWN_UNIT || site == leaf->unit || link_lower_holds(link, generator)))
        return true;
    size_t looks = frame_can_have_callee(leaf) ? look_count_at_leaf(link->walk) : SIZE_MAX;
    if (looks == SIZE_MAX)
        link->lower_unit = site;
    return looks >= LOOKS_TO_STAND_STILL || !link->walk->may_run;
}

enum confidence call_confirm_resumption(struct link *link, const struct raw_frame *generator,
                                        bool is_named)
{
    struct code_cache *codes = link->walk->codes;
    int32_t site;
    bool was_known = known_calls_find(codes, link->lower, generator, &site);
    if (!link->lower) {
        if (is_named)
            known_calls_add(codes, NULL, generator);
        return is_named ? PROVEN : was_known ? LIKELY : UNKNOWN;
    }
    // A function that consumes generators gets other ones from each of its callers.
    const struct raw_frame *context = link->depth > 1 ? link->lower - 1 : NULL;
    bool is_proven = is_seen_in_place(link, generator);
    if (!is_proven && !(was_known && known_calls_have_context(codes, context, generator)))
        return UNKNOWN;

    struct raw_frame lower = *link->lower;
    if (!link->upper) {
        is_proven &= choose_leaf_unit(link, generator, site);
        lower.unit = link_lower_holds(link, generator) ? link->lower_unit : site;
    }
    if (link->lower_unit == link->lower->unit)
        frame_note_resumption(link->lower);
    lower.code->runs_generators = true;
    known_calls_add(codes, &lower, generator);
    known_calls_add_context(codes, context, generator);
    return is_proven ? PROVEN : LIKELY;
}
