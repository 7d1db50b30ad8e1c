// Where the time is that one list of parts has more of than another.
#pragma once

#include "query/steps.h"

struct culprit {
    double total_seconds; // of the whole difference, without waits
    double seconds;       // of that, in this place; 0 if it is spread over many

    struct code_site site; // the job's own line
    uint32_t library;      // a frame below it that is seldom run otherwise, plus 1; or 0
    uint32_t deepest;      // the last frame that has much of it, plus 1; or 0
    uint32_t entry;        // the first frame that is seldom run otherwise, or else `site`'s; plus 1
    uint64_t key;          // the same for one cause, wherever within it the time happens to fall

    // What most of that time is.
    enum state state;
    enum phase phase;
    bool is_collecting;
};

// Goes down from the root, for as long as one function has much of the difference. The negative
// parts are the usual, and those that wait are left out.
struct culprit culprit_find(struct profile *profile, const step_parts *difference);

// Append to `text`: "save (train.py:12)", and "writing a checkpoint".
void culprit_describe_place(const struct profile *profile, const struct culprit *culprit,
                            struct buffer *text);
const char *culprit_activity(const struct culprit *culprit);
