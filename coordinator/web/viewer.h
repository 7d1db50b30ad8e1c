// Serves the page, and its data from the recording as it is at each request. It listens on loopback
// alone, and answers only under a secret path.
#pragma once

#include "query/profile.h"

struct viewer;

// `run` and the selection's lists must outlive it. Port 0 takes a free one. Destroy `*viewer` even
// on failure.
MUST_CHECK bool viewer_create(const char *run, struct selection selection, int port,
                              struct viewer **viewer, struct error *error);
void viewer_destroy(struct viewer *viewer);

const char *viewer_url(const struct viewer *viewer);
