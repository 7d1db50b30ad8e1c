// Goes from callee to caller, through the sightings so far, and adds each to the link.
#pragma once

#include "cpython/stack/link.h"

// Down to the frames under the link, or to the first that is settled: an ordinary frame, or one of
// a very long chain. Those stand still, so that they need no sightings.
void link_follow(struct link *link, const struct raw_frame *callee);
bool link_has_reached_settled(const struct link *link);
// From there on. There may be thousands.
void link_follow_settled(struct link *link);
