// Captures each sampled file once, while the process that runs it is there, and sends the lines
// that samples have shown: all of a function's, and of other code only the sampled one.
#pragma once

#include "common/clock.h"
#include "common/intern.h"
#include "discovery/program.h"
#include "sampling/source_files.h"
#include "source/evidence.h"

struct line_range {
    uint32_t path, first, last;
};

// Of one process. Zero all but the first to start.
struct source_queue {
    const struct python *python;
    struct intern paths, ranges;
    ARRAY(struct queued_path {
        struct evidence evidence; // if it is relative
        char *text;               // if it is no file
        struct source_file *file; // null if it could not be captured
    }) queued;
    uint32_t paths_done, ranges_done;
};

void source_queue_fini(struct source_queue *queue);

void source_queue_add(struct source_queue *queue, const struct code *code, uint32_t line);
// For code whose "file" is this text, before source_queue_add().
void source_queue_add_text(struct source_queue *queue, const char *name, const char *text);
// Takes a few files from the queue. The queue must not outlast the run.
void sources_capture(struct sources *sources, struct source_queue *queue,
                     const struct program *program, const struct clock *clock,
                     enum source_mode mode, struct attachments *attachments);
