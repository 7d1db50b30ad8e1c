// Serves the page, and its data from the recording as it is at each request. It listens on loopback
// alone, and answers only under a secret path.
#pragma once

#include "query/profile.h"

struct viewer;

// What these point to must outlive the viewer.
struct viewed_runs {
    const char *paths[2]; // the earlier and the later; one pointer twice for a single run
    struct selection selection;
};

// Port 0 takes a free one. Destroy `*viewer` even on failure.
MUST_CHECK bool viewer_create(struct viewed_runs runs, int port, struct viewer **viewer,
                              struct error *error);
void viewer_destroy(struct viewer *viewer);

const char *viewer_url(const struct viewer *viewer);
