// The file in memory to which python/profcoord writes spans; its _ring.py describes the format. We
// only read it, and it outlasts the processes for as long as we hold it open.
#pragma once

#include "common/array.h"
#include "common/buffer.h"

#include <sys/types.h>

#define SPAN_FILE_PATH "/memfd:profcoord-spans-1 (deleted)"
#define SPAN_LANE_SIZE (8 * MIB)

struct written_span {
    pid_t pid, tid; // as the process knows them
    uint8_t kind;
    int64_t start_ns, end_ns;
    const char *name, *details; // valid UTF-8
};

struct span_sink {
    void *context;
    void (*take)(void *context, const struct written_span *span);
};

struct span_text {
    pid_t tid;
    uint8_t parts; // so far
    struct buffer bytes;
};

struct span_lane {
    uint64_t next;            // the number of the record that is due
    int64_t waiting_since_ns; // for one that a thread has claimed and not written
    ARRAY(struct span_text) unfinished;
};

struct span_file {
    int fd;
    int64_t since_ns; // spans that ended earlier are no loss
    ARRAY(struct span_lane) lanes;
};

// Takes over `fd`.
void span_file_init(struct span_file *file, int fd, int64_t since_ns);
void span_file_fini(struct span_file *file);

// Gives the sink what is new. Returns how many records were overwritten before they could be read.
uint64_t span_file_drain(struct span_file *file, int64_t now_ns, struct span_sink sink);
