// Where a place's time goes within the libraries that it calls.
#pragma once

#include "findings/place.h"

#define MAX_CALLERS 4

// The innermost library function that has much of a place's time.
struct focus {
    uint32_t function;             // a frame with no line, plus 1; 0 if there is none
    uint32_t callers[MAX_CALLERS]; // the same, from the nearest
    uint32_t callee;               // the same: where much of its own time goes in turn
    double elapsed, own_elapsed;   // the second is without what it calls
    double line_elapsed;           // of the busiest line at the end of a stack
    double depth;                  // in calls below the job's own code
    bool is_in_a_package, is_native;
};

struct focus focus_find(struct analysis *analysis, const struct place *place);
bool focus_is_on_stack(struct analysis *analysis, const struct focus *focus, uint32_t stack);

// ", and 80% of that is in _walk (lib/tree.py), under visit and resolve", or empty.
const char *say_focus(struct analysis *analysis, const struct place *place,
                      const struct focus *focus);
// Points the finding at the place, and adds it and its focus as evidence. Returns say_focus().
const char *finding_set_place(struct analysis *analysis, struct finding *finding,
                              const struct place *place);
