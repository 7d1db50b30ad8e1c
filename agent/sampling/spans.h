// Collects the spans that the node's programs write. A process shares its file with those that it
// forks, so that even a child that we never meet is heard.
#pragma once

#include "counters/span_file.h"
#include "discovery/program.h"
#include "sampling/recorder.h"

struct spans {
    struct recorder *recorder;
    int64_t since_ns;
    ARRAY(struct span_source *) sources;
};

// Looks among the program's descriptors, unless it has its file already.
void spans_search(struct spans *spans, struct program *program);
// Records what is new, where it is time to look.
void spans_collect(struct spans *spans, int64_t now_ns); // where some are likely
void spans_collect_all(struct spans *spans, int64_t now_ns);
// Records the rest, and lets go of the program. Once that is done for all, nothing is left to free.
void spans_release(struct spans *spans, struct program *program);
