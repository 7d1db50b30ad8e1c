// What a user should know first: which processes died, and what the profile did not see.
#pragma once

#include "analysis/coverage.h"

#define DAMAGE_NOTICE "the recording is cut short or damaged; only what is whole has been read"

struct finding {
    const char *kind;
    const char *node; // or null
    const char *message;
    bool is_loss; // samples were taken, and are not here
};

struct findings {
    ARRAY(struct finding) list;
    struct arena texts;
};

// Of the selected nodes. Damage is known only after a scan.
void findings_init(struct findings *findings, const struct profile *profile,
                   const struct coverage *coverage);
void findings_fini(struct findings *findings);
