// The timeline's counters, and each process's memory.
#pragma once

#include "export/tracks.h"

struct curves {
    struct tracks *tracks;
    ARRAY(struct curve) all; // by track
    struct arena names;
};

void curves_add_rss(struct curves *curves, uint32_t process, struct time_range time,
                    struct rss rss);
void curves_add_reading(struct curves *curves, const struct reading *reading);
void curves_conclude(struct curves *curves);
