// Builds the list of checks that a program makes for 'profctl doctor'.
#pragma once

#include "common/arena.h"
#include "wire/link.pb-c.h"

#define MAX_CHECKS 32 // in one checkup
#define CHECK_OK WIRE__CHECKUP__RESULT__OK
#define CHECK_WARNING WIRE__CHECKUP__RESULT__WARNING
#define CHECK_FAILED WIRE__CHECKUP__RESULT__FAILED
#define UPGRADE_COMMAND "pip install --upgrade --no-index --find-links dist profcoord"

// It must not move.
struct checkup {
    Wire__Checkup message;
    Wire__Checkup__Check *checks[MAX_CHECKS];
    struct arena arena;
};

void checkup_init(struct checkup *checkup);
void checkup_fini(struct checkup *checkup);
Wire__Checkup *checkup_finish(struct checkup *checkup);

void checkup_add(struct checkup *checkup, const char *name, Wire__Checkup__Result result,
                 const char *format, ...) PRINTF_LIKE(4);
// Gives the last check its cure. Pass any text from outside through checkup_quote().
void checkup_cure(struct checkup *checkup, const char *format, ...) PRINTF_LIKE(2);
const char *checkup_quote(struct checkup *checkup, const char *word);

// Whether the folder takes files, and has that much room. `flag` is the one that chooses it.
void checkup_add_disk(struct checkup *checkup, const char *name, const char *folder,
                      uint64_t wanted_bytes, const char *flag);
// These compare another program, which has just answered, with this one. `who` and `us` name them.
void checkup_compare_clock(struct checkup *checkup, const Wire__Checkup *other, const char *who,
                           const char *us, int64_t asked_real_ns);
void checkup_compare_version(struct checkup *checkup, const Wire__Checkup *other, const char *who,
                             const char *us);
