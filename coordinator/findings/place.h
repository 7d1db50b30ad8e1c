// A line or a function of the job's own, with the elapsed time that it takes.
#pragma once

#include "findings/rules.h"

struct place {
    struct top_line top;          // with its elapsed time; the line is the function's busiest
    bool is_a_function;           // no one line has most of that
    double seconds;               // of threads
    double by_state[STATE_COUNT]; // elapsed
};

// The own function in which the chosen tallies have the most elapsed time, outside start-up. Its
// amount is 0 if there is none.
struct place place_find(struct analysis *analysis, tally_filter *is_chosen);
struct place place_of_function(struct analysis *analysis, tally_filter *is_chosen,
                               uint32_t function);
bool place_has(const struct place *place, struct code_site site);
// Whether it is come to again and again: in many runs of a task, or in turn with other work.
bool place_recurs(const struct analysis *analysis, const struct place *place);
enum state place_main_state(const struct place *place);

// The own line in which the chosen tallies' threads have the most seconds.
struct top_line place_busiest_line(struct analysis *analysis, tally_filter *is_chosen);

// "parse (job.py:12) in task clean under load"
const char *say_place_and_caller(struct analysis *analysis, const struct place *place);
// Points the finding at the line in which main threads mostly use a framework. Empty if there is
// none.
const char *say_submitter(struct analysis *analysis, struct finding *finding);
