// What the files that draw the timeline share: its tracks, made and named on first use.
#pragma once

#include "export/timeline.h"

struct track_key {
    uint32_t pid, kind;
    uint32_t parts[3]; // whatever tells it from the others of its process and kind
};

struct tracks {
    const struct profile *profile;
    const struct export_options *options;
    const struct timeline_format *format;
    void *context;
    struct map named; // by pid: a hash of what it was called
    struct intern keys;
    struct buffer text;
};

uint32_t tracks_pid_of_process(struct tracks *tracks, uint32_t process);
uint32_t tracks_pid_of_node(struct tracks *tracks, uint32_t node);

// Tracks are numbered 0, 1, 2... If it is new, the caller must name it.
uint32_t tracks_find(struct tracks *tracks, struct track_key key, bool *is_new);
struct track tracks_get(const struct tracks *tracks, uint32_t number);
void tracks_name(struct tracks *tracks, uint32_t number, const char *name);

// Gives processes their last names, and frees the rest.
void tracks_conclude(struct tracks *tracks);
