// What one look at one thread finds.
#pragma once

#include "common/clock.h"

#include <stdbool.h>

#define MIN_PERIOD_NS (10 * MICROSECOND)
#define MAX_PERIOD_NS SECOND
#define MAX_TIME_NS (INT64_C(3) << 60) // the year 2079; the sum of two such times still fits

// These numbers are stored.
enum state {
    STATE_ABSENT,   // not there, or not being sampled
    STATE_PYTHON,   // running, with the GIL
    STATE_NATIVE,   // running, without it
    STATE_GIL_WAIT, // waiting for it
    STATE_BLOCKED,  // in a wait of none of the kinds below
    STATE_SLEEP,
    STATE_LOCK,
    STATE_IO,
    STATE_COUNT,
};

// Ids belong to a dictionary.
struct sample {
    uint32_t stack;
    uint32_t task; // a string
    enum state state;
};

// Frames that stand for something other than a function.
#define MARKER_GC "[garbage collection]"
#define MARKER_CUT "[frames cut]"
#define MARKER_TORN "[torn read]"
#define MARKER_NO_FRAME "[no Python frame]"

const char *state_name(enum state state);
bool state_is_running(enum state state);
bool sample_equal(struct sample a, struct sample b);
