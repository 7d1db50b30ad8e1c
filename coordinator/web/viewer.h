// Serves the page, and its data from the recording as it is at each request. It listens on loopback
// alone, and answers only under a secret path.
#pragma once

#include "web/answer.h"

#define EXIT_UNANSWERED 4 // of `profctl answer`, when the question is at fault and not the link

struct viewer;

// Port 0 takes a free one. Destroy `*viewer` even on failure.
MUST_CHECK bool viewer_create(struct viewed_runs runs, int port, struct viewer **viewer,
                              struct error *error);
void viewer_destroy(struct viewer *viewer);

const char *viewer_url(const struct viewer *viewer);

bool run_is_remote(const char *run); // it is a coordinator's address, and not a folder
