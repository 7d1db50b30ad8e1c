// Counts the steps of a PyTorch optimizer, however short they are.
//
// Each tensor has a version, which every change in place advances. Most optimizers keep a "step"
// for each parameter, and change it once in a step. SGD keeps none, so there a parameter's own
// version counts, which some optimizers advance several times in a step.
#pragma once

#include "cpython/frame.h"

// Zeroed is none.
struct torch_optimizer {
    remote_address object, state;
    unsigned attempt; // chooses the parameter

    // What is read: a tensor's version, or else an integer in a parameter's state.
    remote_address version, version_type;
    remote_address parameter_state;
    bool awaits_state;
    int64_t base, last; // as read
    int64_t advance;    // from one read to the next, lately

    bool counts_exactly;  // else a step advances the count by some fixed amount
    int64_t usual_stride; // that amount, if nothing else changes the weights; 0 if unknown
    int64_t steps_before; // those that it had made when the count was 0, as far as it says
};

// The optimizer that a variable of the job's own frames holds, or 0. It reads much.
remote_address torch_optimizer_search(const struct python *python, const raw_frames *frames);

// Starts counting from 0. False if it has no parameters yet. Another `attempt` takes another one.
MUST_CHECK bool torch_optimizer_open(struct torch_optimizer *optimizer, const struct python *python,
                                     remote_address object, unsigned attempt);
// False once the optimizer is gone; `*count` may then still have its last.
MUST_CHECK bool torch_optimizer_count(struct torch_optimizer *optimizer,
                                      const struct python *python, int64_t *count);
