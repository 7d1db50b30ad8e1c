// Follows a thread that trains a model, and records its steps and compilations as events.
#pragma once

#include "frameworks/step_counter.h"
#include "sampling/loop_tail.h"
#include "sampling/recorder.h"
#include "sampling/step_clock.h"

// It must not move.
struct trainer {
    struct recorder *recorder;
    const uint32_t *process_row;
    pid_t tid;

    struct step_counter counter;
    struct step_clock clock;
    struct loop_tail tail;
    struct step_reading unsent; // the latest, which the clock has yet to hear; or with NO_STEP
    int64_t last_count;
    unsigned changes;    // of the count, since the thread was last outside the tail of a step
    uint64_t generation; // of the counter, as the clock has it

    struct {
        uint64_t run;             // 0 for none
        int64_t start_ns, end_ns; // the second is 0 until a look has missed it
        struct buffer name, details;
    } compilation;
};

// The first two must outlive it.
struct trainer *trainer_create(struct recorder *recorder, const uint32_t *process_row, pid_t tid);
// Records what it has held back.
void trainer_destroy(struct trainer *trainer, struct task_finder *finder);

// After each read of the thread's stack, which the finder has just seen.
void trainer_look(struct trainer *trainer, struct task_finder *finder, const raw_frames *frames,
                  enum phase phase);
