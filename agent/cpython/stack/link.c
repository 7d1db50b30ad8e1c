#include "cpython/stack/link.h"

#include "cpython/stack/known_calls.h"

#define MAX_SHIMS_IN_A_ROW 3

remote_address link_lower_address(const struct link *link)
{
    return link->lower ? link->lower->address : 0;
}

bool link_ends_at(const struct link *link, remote_address address)
{
    return !address || walk_is_in_chunk(link->walk, address) ||
           raw_frames_include(&link->walk->reader->frames, address);
}

bool link_can_add(const struct link *link, remote_address address)
{
    return !link_ends_at(link, address) && !raw_frames_include(link->found, address);
}

bool link_knows_call(const struct link *link, const struct raw_frame *caller,
                     const struct raw_frame *callee)
{
    int32_t site;
    return known_calls_find(link->walk->codes, caller, callee, &site);
}

bool link_holds(const struct link *link, const struct raw_frame *frame, struct view bytes,
                const struct raw_frame *callee)
{
    const struct layout *layout = link->walk->layout;
    return callee->generator
               ? frame_values_include(layout, frame_values(layout, frame, bytes), callee->generator)
               : frame_is_calling(layout, frame, bytes, callee);
}

bool link_lower_holds(const struct link *link, const struct raw_frame *generator)
{
    const struct walk *walk = link->walk;
    return link->lower && generator->generator &&
           link_holds(link, link->lower,
                      view_from(walk->chunk_copy, link->lower->address - walk->chunk), generator);
}

size_t link_find_visit(const struct link *link, remote_address address)
{
    size_t at = 0;
    while (at < link->visited_count && link->visited[at] != address)
        at++;
    return at;
}

struct sighting *link_visit(struct link *link, remote_address address, size_t depth)
{
    if (link_find_visit(link, address) == link->visited_count &&
        link->visited_count < COUNT_OF(link->visited))
        link->visited[link->visited_count++] = address;
    return sighting_identify(link->walk, address, link->at, depth);
}

const struct sighting *link_find_running(const struct link *link, const struct raw_frame *frame)
{
    const struct sighting *best = NULL;
    size_t least = SIZE_MAX;
    for (struct sighting *each = NULL; (each = sighting_next_of(link->walk, frame, each));) {
        size_t distance =
            each->look < link->since ? link->since - each->look + 1 : each->look - link->since;
        distance += look_is_outside(link->walk, each->look, link->depth) ? MAX_SIGHTINGS : 0;
        if (each->is_running && distance < least) {
            best = each;
            least = distance;
        }
    }
    return best;
}

bool link_skip_shims(struct link *link, size_t depth, remote_address *address)
{
    for (int i = 0; i < MAX_SHIMS_IN_A_ROW && !link_ends_at(link, *address); i++) {
        struct sighting *seen = link_visit(link, *address, depth);
        const struct raw_frame *frame = sighting_frame(link->walk, seen);
        if (!frame || frame->owner != OWNER_SHIM)
            return frame;
        *address = frame->previous;
        // A later call from C can put its shim in the same place.
        if (link_ends_at(link, *address) && *address != link_lower_address(link) &&
            !look_is_within(link->walk, seen->look, depth))
            return false;
    }
    return link_ends_at(link, *address);
}

void link_weaken(struct link *link, enum confidence confidence)
{
    if (confidence != PROVEN && link->confidence == PROVEN)
        link->doubted_end = link->visited_count;
    link->confidence = MIN(link->confidence, confidence);
}

void link_add_gap(struct link *link)
{
    if (!link->found->count || array_last(link->found)->code)
        array_push(link->found, (struct raw_frame){0});
    link_weaken(link, UNKNOWN);
}
