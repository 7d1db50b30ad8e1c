// Turns the readings of a step counter into steps, each with a number, a start and an end.
//
// The first changes of the count are held back. They show by how much a step advances it, and
// whether the job's own variable keeps pace with it and so gives the steps their numbers.
#pragma once

#include "common/array.h"
#include "common/clock.h"

#define MAX_CHANGES_HELD 128

struct step_sink {
    void *context;
    // `count` is above 1 for steps that were too short to time apart.
    void (*take)(void *context, int64_t number, int64_t count, int64_t start_ns, int64_t end_ns);
};

struct step_reading {
    int64_t now_ns, period_ns;
    int64_t count;
    int64_t variable;     // the job's own number for the step under way; negative if unknown
    int64_t first_number; // of the step that is under way at a count of 0
    bool is_exact;        // a step advances the count by 1
    bool is_training;     // else nothing says that the first step has begun
    int64_t usual_stride; // by how much a step of its kind advances the count; 0 if unknown
};

// Set the first two, and zero the rest.
struct step_clock {
    struct step_sink sink;
    int64_t earliest_ns; // at which steps that were missed can have begun
    int64_t start_ns;    // of the step under way; 0 before the first
    int64_t read_ns, changed_ns;

    // The first is the count before any change.
    struct step_change {
        int64_t count, time_ns;
        int64_t unchanged_ns; // when it was last known not to have happened
        int64_t first_variable, last_variable;
    } held[MAX_CHANGES_HELD + 1];
    size_t held_count;
    int64_t usual_stride;
    bool is_exact, is_settled;
    bool has_long_steps; // the count has stood still for a tick of training

    int64_t stride, count, number; // the last two are of the step under way
    struct {
        int64_t count, start_ns;
        int64_t until_ns; // up to which steps are taken for such
    } brief;              // steps that have ended, and wait for more like them
    int64_t period_ns;
};

void step_clock_read(struct step_clock *clock, struct step_reading reading);
bool step_clock_wants_variable(const struct step_clock *clock);
// Gives up what has been held for too long.
void step_clock_advance(struct step_clock *clock, int64_t now_ns);
// Gives up all that it holds. The next reading may be of another counter.
void step_clock_restart(struct step_clock *clock);
