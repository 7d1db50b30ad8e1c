// The timeline's exact events. Slices on a track must nest, and spans of coroutines or concurrent
// tasks do not, so each thread and kind gets as many tracks as it needs.
#pragma once

#include "export/tracks.h"

struct lanes {
    struct tracks *tracks;
    ARRAY(struct lane) all;  // by track
    uint32_t last_task_lane; // for its phases
};

void lanes_add(struct lanes *lanes, const struct event *event);
void lanes_fini(struct lanes *lanes);
