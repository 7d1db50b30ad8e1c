// What each thread of a job did in a window of time, as far as that bears on a hang.
#pragma once

#include "findings/rules.h"
#include "query/steps.h"

struct thread_activity {
    uint32_t thread, process; // indexes
    double seconds, running_seconds;
    double phase_seconds, own_seconds; // in any phase of a step, and in the job's own code
    double waiting_seconds;            // for other ranks, a GPU or a loader
    size_t stacks, lines;              // different ones; the second of the job's own

    // Where it spent the most.
    struct step_part most;
    struct code_site site;
    const char *wait;
    bool is_main;
};

struct standstill {
    struct analysis *analysis;
    struct time_range window;
    ARRAY(struct thread_activity) threads;
};

// A process whose node was not sampled until the window's end has its last seconds instead.
void standstill_init(struct standstill *standstill, struct analysis *analysis,
                     struct time_range window);
void standstill_fini(struct standstill *standstill);

bool thread_activity_is_still(const struct thread_activity *activity); // at one line
// When it last was at another line, looking no further back than `earliest_ns`.
int64_t standstill_since_ns(const struct standstill *standstill,
                            const struct thread_activity *activity, int64_t earliest_ns);
// Whether it is at some long work that will end. After `seconds` without a step, what merely looks
// like such work no longer counts.
bool standstill_has_progress(const struct standstill *standstill,
                             const struct thread_activity *activity, double seconds);
// Whether it ended while its node was still being sampled.
bool standstill_has_ended(const struct standstill *standstill, uint32_t process);

// Adds a hang from that time, and says so: "the job has hung since 12:00:03 (for 25 s)".
struct finding *standstill_add_hang(const struct standstill *standstill, int64_t since_ns,
                                    const struct thread_activity *culprit);
const char *say_activity(struct analysis *analysis, const struct thread_activity *activity);
// Adds where the thread is to the `groups` of the hang's evidence, and returns that object.
cJSON *hang_add_group(struct analysis *analysis, struct finding *finding,
                      const struct thread_activity *activity);

// In deadlock.c. True if it found one.
bool find_deadlock(const struct standstill *standstill);
