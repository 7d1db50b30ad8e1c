// Answers one of the page's questions from a recording.
#pragma once

#include "query/profile.h"

// What these point to must outlive their use.
struct viewed_runs {
    const char *paths[2]; // the earlier and the later; one pointer twice for a single run
    struct selection selection;
};

// Replaces `body` with a dataset. The progress may end it, which is a failure.
MUST_CHECK bool answer_write(const struct viewed_runs *runs, const char *query,
                             struct progress progress, struct buffer *body, struct error *error);
