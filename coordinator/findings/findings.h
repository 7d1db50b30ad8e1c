// What a user should know first: what died, what makes the job slow or large, and what the profile
// did not see. docs/findings.md states the rules.
#pragma once

#include "findings/survey.h"

#include <cjson/cJSON.h>

#define DAMAGE_NOTICE "the recording is cut short or damaged; only what is whole has been read"

struct finding {
    const char *kind, *message;
    double weight; // which ranks them
    size_t number; // in order of being found
    bool is_loss;  // samples were taken, and are not here

    // Where, and when. What does not apply is null or 0.
    const char *node, *task, *key, *function, *file;
    uint32_t pid, line;
    struct time_range when;
    cJSON *evidence;
};

struct findings {
    ARRAY(struct finding *) list; // the weightiest first
    struct arena arena;
};

// Of the selection. With a null survey there are only deaths and what was not seen. Damage is known
// only after a scan.
void findings_init(struct findings *findings, const struct profile *profile,
                   const struct coverage *coverage, struct survey *survey);
void findings_fini(struct findings *findings);
