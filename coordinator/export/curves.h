// The timeline's counters, and each process's memory.
#pragma once

#include "export/tracks.h"

struct curves {
    struct tracks *tracks;
    ARRAY(struct curve) all; // by track
    struct arena names;
};

void curves_add_rss_interval(struct curves *curves, const struct rss_interval *level);
void curves_add_reading(struct curves *curves, const struct reading *reading);
void curves_conclude(struct curves *curves);
