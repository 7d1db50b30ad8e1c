// Copies of the frames that lie outside the chunk, from before and after the sample.
//
// Most are generators' frames, which here includes coroutines'. The thread state names the
// innermost that runs, and each names the next. That list costs a system call for each step, and
// vanishes when they yield. So it is copied first, and decoded afterwards. Where it is new in every
// read, as under an event loop, it is also followed by a few looks that lead up to the sample.
#pragma once

#include "cpython/stack/look.h"

#define MAX_GENERATORS_FOLLOWED 32

// Starts afresh. Takes the look whose first copy of `chunk` is the sample, and those that belong
// around it. False if the thread state is gone.
MUST_CHECK bool sightings_take_sample(struct walk *walk, struct extent chunk);
// Has the next look copy this frame.
void sightings_want(struct walk *walk, remote_address address);
// Takes several looks in one system call, each between two copies of a part of the chunk.
void sightings_look(struct walk *walk, struct extent window, bool with_thread, int count);
bool sightings_are_full(const struct walk *walk);
// Has the next reads' samples copy this frame.
void sightings_remember(struct walk *walk, remote_address address);

// Null if it is no frame.
const struct raw_frame *sighting_frame(struct walk *walk, struct sighting *sighting);
// The next sighting after `last`, which may be null; or null.
struct sighting *sighting_next(struct walk *walk, remote_address address, struct sighting *last);
// The same, for those that have this frame's code at its address.
struct sighting *sighting_next_of(struct walk *walk, const struct raw_frame *frame,
                                  struct sighting *last);
// Such a one from the same look as `other`; or null.
const struct sighting *sighting_beside(struct walk *walk, const struct raw_frame *frame,
                                       struct sighting *other);
// What was at `address` when look `since` named it, under the sample's first `depth` frames. Copies
// it now if no look has.
struct sighting *sighting_identify(struct walk *walk, remote_address address, size_t since,
                                   size_t depth);
