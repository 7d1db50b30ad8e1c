// The parts of a training step.
#pragma once

// Of several in one stack, the last here counts: an optimizer can run the forward pass, and a
// dataset can run a model.
enum phase {
    PHASE_OTHER,
    PHASE_OPTIMIZER,
    PHASE_FORWARD,
    PHASE_BACKWARD,
    PHASE_DATA,
    PHASE_COLLECTIVE,
    PHASE_CHECKPOINT,
    PHASE_COMPILE,
    PHASE_COUNT,
};

extern const char *const phase_names[PHASE_COUNT];
extern const enum phase phases_as_shown[PHASE_COUNT]; // in the order of a step

enum phase phase_from_name(const char *name); // in any case; PHASE_OTHER if it is none
