#include "cpython/stack/link_follow.h"

#include "cpython/stack/call_confirm.h"
#include "cpython/stack/call_find.h"
#include "cpython/stack/chunk.h"
#include "cpython/stack/known_calls.h"

#define MAX_GAPS 3
#define VISITS_IN_A_STEP 3 // a caller, and the shims before it

// How many of the result's frames reach up to `address`; or SIZE_MAX. One that has not started is
// not among them, and passes for the one under it.
static size_t count_up_to(const struct link *link, remote_address address)
{
    const raw_frames *frames = &link->walk->reader->frames;
    remote_address lower = link_lower_address(link);
    if (address == lower || (link->upper && address > lower && address < link->upper->address &&
                             walk_is_in_chunk(link->walk, address)))
        return frames->count;
    for (size_t count = frames->count; address && count; count--)
        if (frames->items[count - 1].address == address)
            return count;
    return SIZE_MAX;
}

// Joins the last callee to the frames under the link.
static enum confidence land(struct link *link, const struct raw_frame *callee,
                            remote_address address, bool is_named)
{
    struct walk *walk = link->walk;
    const struct raw_frame *lower = link->lower;
    size_t kept = count_up_to(link, address);
    bool is_on_lower = kept == link->kept;
    if (!lower && !chunk_is_root(walk->layout, walk->chunk_copy))
        return UNKNOWN;
    if (callee->generator)
        return call_confirm_resumption(link, callee, is_named && is_on_lower);
    if (is_named && kept != SIZE_MAX) {
        link->kept = kept; // a finalizer's caller is under the frame that is being cleared
        if (is_on_lower)
            known_calls_add(walk->codes, lower, callee);
        return PROVEN;
    }
    // Its shim is gone. The thread state may still say that no generator ran between the two.
    const struct look *look = &walk->reader->looks.items[walk->sample_look];
    if (look_is_within(walk, walk->sample_look, link->depth + 1) && look->top > callee->address &&
        link_ends_at(link, look->generator))
        return LIKELY;
    bool may_resume = lower && (frame_resumes_generators(lower) ||
                                frame_instruction(lower) == INSTRUCTION_ITERATE);
    bool is_known = link_knows_call(link, lower, callee);
    link->has_new_call |= !is_known;
    return is_known || !may_resume ? LIKELY : UNKNOWN;
}

// Leaves `caller` alone if the link ends here.
static enum confidence take_step(struct link *link, const struct raw_frame *callee,
                                 struct raw_frame *caller)
{
    bool is_named;
    if (link->confidence == PROVEN) {
        size_t at = link_find_visit(link, callee->address);
        link->doubted_start = at < link->visited_count ? at : 0;
    }
    remote_address address = call_find_caller(link, callee, &is_named);
    if (link_ends_at(link, address))
        return land(link, callee, address, is_named);
    const struct raw_frame *seen =
        sighting_frame(link->walk, link_visit(link, address, link->depth));
    if (!seen || !seen->code || !link_can_add(link, address))
        return UNKNOWN;
    *caller = *seen;
    return call_confirm(link, caller, callee, is_named);
}

bool link_has_reached_settled(const struct link *link)
{
    const struct raw_frame *last = link->found->count ? array_last(link->found) : NULL;
    bool is_full =
        MAX(link->found->count, link->visited_count + VISITS_IN_A_STEP) > MAX_GENERATORS_FOLLOWED;
    return last && last->code && (!last->generator || is_full);
}

void link_follow(struct link *link, const struct raw_frame *callee)
{
    for (int gaps = 0; !link_has_reached_settled(link); callee = array_last(link->found)) {
        struct raw_frame caller = {0};
        enum confidence confidence = take_step(link, callee, &caller);
        link_weaken(link, confidence);
        if (confidence == UNKNOWN) {
            const struct raw_frame *ancestor = ++gaps < MAX_GAPS && !walk_is_predictable(link->walk)
                                                   ? call_find_ancestor(link)
                                                   : NULL;
            // Frames that lead nowhere may belong to what took the sample's place.
            if (!ancestor || look_is_outside(link->walk, link->since, link->depth))
                link->found->count = 0;
            link_add_gap(link);
            caller = ancestor ? *ancestor : (struct raw_frame){0};
            caller.unit = UNKNOWN_UNIT;
        }
        if (!caller.code)
            return;
        array_push(link->found, caller);
    }
}

void link_follow_settled(struct link *link)
{
    struct walk *walk = link->walk;
    struct raw_frame frame = *array_last(link->found);
    for (size_t steps = 0; frame.previous && !walk_is_in_chunk(walk, frame.previous); steps++) {
        // In an older chunk, the callers are just before.
        size_t before = frame.owner == OWNER_THREAD ? frame.previous % PAGE_BYTES : 0;
        if (steps == MAX_FRAMES_WALKED || !walk_fetch_frame(walk, frame.previous, before, &frame)) {
            link_add_gap(link);
            return;
        }
        if (frame.owner != OWNER_SHIM && frame_has_started(&frame))
            array_push(link->found, frame);
    }
    // A generator that has yielded has no caller, which would look like the root.
    size_t kept = frame.generator && !frame.previous ? SIZE_MAX : count_up_to(link, frame.previous);
    if (kept == SIZE_MAX) {
        link_add_gap(link);
        return;
    }
    link->kept = kept;
    if (link->lower && kept == walk->reader->frames.count)
        frame_note_resumption(link->lower); // so that its shim is never skipped
}
