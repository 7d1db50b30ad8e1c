// Captures the text of each sampled file once, while the process that runs it is there.
#pragma once

#include "common/intern.h"
#include "sampling/program.h"

struct recorder;

// Of the node, for one run. Zeroed has captured nothing.
struct sources {
    struct map versions; // from a hash of a path to one of the file that it first was
    size_t sent_bytes;
};

// Of one process. Zeroed is empty.
struct source_queue {
    struct intern paths;
    uint32_t done;
};

void source_queue_add(struct source_queue *queue, const char *path);
// Takes a few from the queue.
void sources_capture(struct sources *sources, struct source_queue *queue,
                     const struct program *program, struct recorder *recorder);
