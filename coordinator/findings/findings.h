// What a user should know first: what died, what makes the job slow or large, and what the profile
// did not see. docs/findings.md states the rules.
#pragma once

#include "query/coverage.h"

#include <cjson/cJSON.h>

#define DAMAGE_NOTICE "the recording is cut short or damaged; only what is whole has been read"
#define DAMAGED_PARTS_NOTICE "the recording has %zu damaged part%s, whose samples may be missing"

// Findings are ranked by this, and then by their seconds.
enum gravity {
    GRAVITY_REMARK,
    GRAVITY_NOTE,    // it is so, and need not be a fault
    GRAVITY_PROBLEM, // and so are those below
    GRAVITY_DANGER,  // of running out of memory
    GRAVITY_DEATH,
    GRAVITY_HANG, // which names any death that caused it; the rest came after
};

struct finding {
    const char *kind;
    const char *message;         // the cause and its cost
    const char *detail, *advice; // whole sentences, or null
    const char *as_a_symptom;    // a clause for another's message, if that is its cause; or null
    enum gravity gravity;
    double saving_seconds; // of the job's elapsed time, by a fix; 0 if that cannot be told
    double rank_seconds;   // in place of that
    size_t number;         // in order of being found
    bool is_loss;          // samples were taken, and are not here

    // Where, and when. What does not apply is null or 0.
    const char *job; // if the run has several
    const char *node, *task, *key, *function, *file;
    uint32_t pid, line;
    struct time_range when;
    cJSON *evidence;
};

struct findings {
    ARRAY(struct finding *) list; // the gravest first
    struct arena arena;
};

// Of the selection. Without causes there are only deaths and what was not seen, and no sample is
// read.
void findings_init(struct findings *findings, struct profile *profile,
                   const struct coverage *coverage, bool wants_causes);
// Only the jobs that hang at the selection's end.
void findings_init_hangs(struct findings *findings, struct profile *profile,
                         const struct coverage *coverage);
void findings_fini(struct findings *findings);

bool finding_is_a_problem(const struct finding *finding); // and not merely a note
