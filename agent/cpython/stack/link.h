// A link is what lies between two of the chunk's frames, or above its last. This is the state of
// the search for one, and the questions that each part of that search asks.
#pragma once

#include "cpython/stack/sightings.h"

enum confidence {
    UNKNOWN, // and marked as a gap
    LIKELY,  // seen a moment too late or too early, and nothing speaks against it
    PROVEN,
};

struct link {
    struct walk *walk;
    size_t depth;                          // how many of the sample's frames lie under it
    const struct raw_frame *upper, *lower; // in the sample; null above the leaf, and at the root
    size_t first_deciding;                 // the first look that may say what runs above the leaf

    // What the sightings so far make of it.
    raw_frames *found; // leaf first
    enum confidence confidence;
    size_t since, at;   // the looks that name its first frame, and its next
    size_t kept;        // how many of the result's frames lie under it
    int32_t lower_unit; // the instruction that makes the call
    remote_address visited[MAX_GENERATORS_FOLLOWED];
    size_t visited_count;

    // What another look should copy.
    size_t doubted_start, doubted_end; // of the visited: the first call that is not proven
    bool has_new_call;                 // or one from a line that is not known
    bool is_undecided;                 // the thread state
};

void link_weaken(struct link *link, enum confidence confidence);
void link_add_gap(struct link *link);

remote_address link_lower_address(const struct link *link); // 0 at the root
// Whether the link ends at that address: it is 0, in the chunk, or among the frames under the link.
bool link_ends_at(const struct link *link, remote_address address);
// Whether a frame at that address could be the next.
bool link_can_add(const struct link *link, remote_address address);
bool link_knows_call(const struct link *link, const struct raw_frame *caller,
                     const struct raw_frame *callee);

// Whether a frame's value stack has the callee's generator, or else its function. Addresses are
// reused and old values linger, so this alone proves nothing.
bool link_holds(const struct link *link, const struct raw_frame *frame, struct view bytes,
                const struct raw_frame *callee);
bool link_lower_holds(const struct link *link, const struct raw_frame *generator);

// Its place among the visited, or their count.
size_t link_find_visit(const struct link *link, remote_address address);
// What sighting_identify() says of it, as of the look that names it.
struct sighting *link_visit(struct link *link, remote_address address, size_t depth);
// The sighting of a generator that shows it running, and is nearest to the sample; or null.
const struct sighting *link_find_running(const struct link *link, const struct raw_frame *frame);
// Moves `*address` past any shims. False if one has been overwritten.
MUST_CHECK bool link_skip_shims(struct link *link, size_t depth, remote_address *address);
