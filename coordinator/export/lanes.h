// The timeline's exact events. Slices on a track must nest, and spans of coroutines or concurrent
// tasks do not, so each thread and kind gets as many tracks as it needs.
#pragma once

#include "export/trace.h"

struct lanes {
    struct trace *trace;
    struct intern keys;
    ARRAY(struct lane) all;  // by key
    uint32_t last_task_lane; // for its phases
};

void lanes_add(struct lanes *lanes, const struct event *event);
// Names the tracks, and frees the rest.
void lanes_conclude(struct lanes *lanes);
