// What a real process's memory held every few instructions, to be played back through `struct
// memory`. Each read moves the playback on, so a reader meets a target that changes under it, and
// meets the same changes in every run, however busy the machine is.
//
// The process must fork, run its loop until it has written to every page that it ever will, and
// then raise SIGUSR1 twice at one place in the loop. It is single-stepped between the two, and
// playback goes round that stretch. Only the pages that it no longer shares with its child are
// captured; all others are read from the stopped process.
#pragma once

#include "../fuzz/random.h"
#include "common/array.h"
#include "common/map.h"
#include "native/processor.h"

#define INSTRUCTIONS_PER_MOMENT 8

struct change {
    size_t index; // of a word in the image
    uint64_t before, after;
};

struct memory_state {
    size_t changes_end;
    uint64_t registers[REGISTER_COUNT];
};

// How many instructions the target runs meanwhile, on average. Zeroed, it stands still.
struct delays {
    size_t per_call, per_region, per_kib;
    // Or else it runs just once, for `jump` instructions, when so many more regions have been
    // copied.
    size_t jump, regions_before_jump;
    // Writes to each cache line show late, by up to `lag` instructions, as `lag_seed` decides. So
    // those to two lines can show in the wrong order, as on arm64.
    size_t lag;
    uint64_t lag_seed;
};

struct history {
    struct memory memory;
    pid_t pid;
    struct process_memory process;
    ARRAY(struct region) pages; // the captured ones, with their copies in the image
    struct map copies;          // of any page, by its address
    uint64_t *image, *first_image;
    ARRAY(struct change) changes;
    ARRAY(struct memory_state) moments;

    size_t now, applied; // a moment, and a count of changes
    struct delays delays;
    size_t owed; // instructions that make less than a moment
    struct random random;
};

// Finish it either way.
MUST_CHECK bool history_capture(struct history *history, char **command, struct error *error);
void history_fini(struct history *history);

void history_seek(struct history *history, size_t moment);
// By a random number of instructions, of which this is the average.
void history_advance(struct history *history, size_t instructions);
