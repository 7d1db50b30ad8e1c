// The kinds of interval that processes and frameworks time themselves. A new one is a row in
// event_kinds.c.
#pragma once

#include "model/sample.h"

struct event_kind {
    const char *category, *track; // on a timeline; null if it has none, or none of its own
    bool is_task, is_timed_task;  // the second if its framework gives its exact times
    enum task_source task_source;
    bool is_from_a_dashboard; // and never from an agent
    bool is_on_the_page;
    bool needs_no_lanes; // those of one thread never overlap unless they nest
    bool is_of_a_stream; // of a GPU, whose number is in the place of a tid
};

// Also for a kind from a later release.
const struct event_kind *event_kind(uint32_t kind);
