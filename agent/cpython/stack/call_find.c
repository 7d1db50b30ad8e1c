#include "cpython/stack/call_find.h"

#include "cpython/stack/await_chain.h"

#define MAX_FRAMELESS_COROUTINES 4
#define LOOKS_NEAR_THE_SAMPLE 3

// The list also has Cython's coroutines, which have no frames. Nor has a generator that has ended
// and been overwritten, but that leads nowhere.
remote_address call_find_generator(struct link *link, remote_address first)
{
    remote_address address = first;
    for (int i = 0; i < MAX_FRAMELESS_COROUTINES; i++) {
        if (link_ends_at(link, address))
            return 0;
        struct sighting *seen = link_visit(link, address, link->depth);
        if (sighting_frame(link->walk, seen))
            return address;
        if (!seen->is_running)
            break;
        address = seen->outer;
    }
    return first;
}

static const struct raw_frame *as_candidate(const struct link *link, struct sighting *sighting)
{
    const struct raw_frame *frame = sighting_frame(link->walk, sighting);
    return frame && frame->generator && link_can_add(link, frame->address) ? frame : NULL;
}

// For a callee that no longer names its caller. Of the frames that are known to call it, one that
// holds it is best, and then one that runs.
static remote_address search(struct link *link, const struct raw_frame *callee)
{
    remote_address best = link_lower_address(link);
    if (link_lower_holds(link, callee) && link_knows_call(link, link->lower, callee))
        return best;
    await_chain_copy(link->walk);
    int best_score = 0;
    array_each(each, &link->walk->reader->sightings) {
        const struct raw_frame *frame = as_candidate(link, each);
        if (!frame || !link_knows_call(link, frame, callee))
            continue;
        int score = 1 + each->is_running + 2 * link_holds(link, frame, each->bytes, callee);
        if (score > best_score || (score == best_score && each->look <= link->since)) {
            best = frame->address;
            best_score = score;
            link->at = each->look;
        }
    }
    return best;
}

// For a frame in the chunk whose shim is gone: the generator that ran all the while; or 0.
static remote_address find_enclosing(struct link *link)
{
    const struct look *look = &link->walk->reader->looks.items[link->walk->sample_look];
    bool is_same = link->walk->sample_look ? look[-1].generator == look->generator
                                           : look->top > link->upper->address;
    return is_same ? call_find_generator(link, look->generator) : 0;
}

// A generator's shim lasts only until it yields. The list of generators says as much as the shim,
// unless the caller is an ordinary frame outside the chunk.
static remote_address find_resumer(struct link *link, const struct sighting *running)
{
    remote_address address = running->frame.previous;
    if (address && (address == running->outer || walk_is_in_chunk(link->walk, address)))
        return address;
    remote_address outer = call_find_generator(link, running->outer);
    const struct raw_frame *next =
        outer ? sighting_frame(link->walk, link_visit(link, outer, link->depth)) : link->lower;
    bool is_known = (!next || next->code) && link_knows_call(link, next, &running->frame);
    if (!is_known && link_skip_shims(link, link->depth, &address) && !link_ends_at(link, address) &&
        !link_visit(link, address, link->depth)->frame.generator)
        return address;
    return outer ? outer : link_lower_address(link);
}

remote_address call_find_caller(struct link *link, const struct raw_frame *callee, bool *is_named)
{
    remote_address address = callee->previous;
    if (!callee->generator) {
        *is_named =
            link_skip_shims(link, link->depth + 1, &address) || (address = find_enclosing(link));
        return *is_named ? address : search(link, callee);
    }
    const struct sighting *running = link_find_running(link, callee);
    if (!(*is_named = running))
        return search(link, callee);
    link->at = running->look;
    return find_resumer(link, running);
}

// The innermost that ran both just before the sample and just after, or else the root of its task.
const struct raw_frame *call_find_ancestor(struct link *link)
{
    struct walk *walk = link->walk;
    array_each(each, &walk->reader->sightings) {
        if (each->look - walk->sample_look > LOOKS_NEAR_THE_SAMPLE || !each->is_running ||
            !as_candidate(link, each))
            continue;
        const struct sighting *first = sighting_next_of(walk, &each->frame, NULL);
        if (first->look < walk->sample_look && first->is_running) {
            link->at = each->look;
            return &each->frame;
        }
    }
    const struct raw_frame *root = await_chain_root(walk);
    return root && link_can_add(link, root->address) && link_knows_call(link, link->lower, root)
               ? root
               : NULL;
}
