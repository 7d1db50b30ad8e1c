// Counts a running process's objects, and finds what holds them, from outside.
//
// Calls run down this table, never up.
//
//   census      runs the stages, and balances the account
//   holders     chooses the places that explain the memory, and sums what each holds
//   paths       names those places
//   unreached   tells lost references from uncollected cycles
//   roots       starts the search at modules, running functions and C's variables
//   owners      gives each block to the first that reaches it
//   references  says what a block points to
//   scan        finds the blocks of pymalloc, mimalloc, glibc and musl, with a file for each
//   blocks      numbers them, and counts them by type
//   types       tells an object by its header
//
// The process runs on meanwhile. The scan fixes which blocks there are, and the search then reads
// each container as it is by that time.
#pragma once

#include "common/arena.h"
#include "cpython/python.h"
#include "wire/link.pb-c.h"

#include <stdatomic.h>

#define DEFAULT_CENSUS_MEMORY (1024 * MIB)
#define MIN_CENSUS_MEMORY (48 * MIB)

struct census_settings {
    bool wants_holders;
    size_t max_types;
    uint64_t memory_cap;
    const atomic_bool *is_cancelled;
};

// It lives in `arena`, and lacks its process and times. It takes seconds, and any thread may call
// it.
MUST_CHECK bool census_take(pid_t pid, const struct python *python, struct census_settings settings,
                            struct arena *arena, Wire__Census **census, struct error *error);
