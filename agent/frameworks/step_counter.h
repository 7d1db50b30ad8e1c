// Finds something in a thread's job that counts its training steps, and reads it.
//
// The best is a field that a rule names, such as a trainer's global step. Next is the optimizer.
// Without either, a variable of the job's own loop that is named like a step will do.
#pragma once

#include "frameworks/tasks.h"
#include "frameworks/torch_optimizer.h"

#define NO_STEP (-1)

enum step_source {
    STEPS_UNKNOWN,
    STEPS_BY_VARIABLE,
    STEPS_BY_OPTIMIZER,
    STEPS_BY_RULE,
};

// Zeroed knows nothing.
struct step_counter {
    enum step_source source;
    uint64_t generation; // grows whenever the count starts anew
    struct torch_optimizer optimizer;
    int64_t count;

    struct step_variable {
        uint64_t code; // a fingerprint; 0 for none
        const char *name;
        int32_t local;
        remote_address globals; // if it is a module's, and so outlives its frame
    } variable;
    bool has_trained; // and not only run a model
    bool was_in_optimizer;
    unsigned futile_steps; // that were seen, and did not advance the count
    int64_t next_search_ns, search_interval_ns;
};

// These take the stack that the finder has just seen.

// The count, or NO_STEP if it cannot be read just now. An optimizer's moves in the midst of its
// phase.
int64_t step_counter_read(struct step_counter *counter, struct task_finder *finder,
                          const raw_frames *frames, enum phase phase);
// The job's own variable for the step's number, or NO_STEP.
int64_t step_counter_read_variable(const struct step_counter *counter, const struct python *python,
                                   const raw_frames *frames);
// Whether a rule on the stack has to do with steps.
bool step_counter_is_hinted(const struct task_finder *finder);
