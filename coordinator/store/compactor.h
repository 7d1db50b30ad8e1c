// Turns closed segments into windows, and windows into coarser ones, a step at a time. Readers do
// without it, only more slowly.
//
//     while (compactor_begin_step(...)) {
//         compactor_compute(...);      // the costly part, on any thread
//         compactor_finish_step(...);
//     }
#pragma once

#include "store/recording.h"

#define WINDOWS_IN_A_PARENT 8
#define RUN_HAS_ENDED INT64_MAX

// Takes back any window that an earlier one left unclosed.
struct compactor *compactor_create(struct recording *recording);
void compactor_destroy(struct compactor *compactor);

// False if nothing is due. With RUN_HAS_ENDED all is, and compactor_compute() then uses the
// recording itself.
MUST_CHECK bool compactor_begin_step(struct compactor *compactor, int64_t keep_ns, int64_t now_ns);
void compactor_compute(struct compactor *compactor);
void compactor_finish_step(struct compactor *compactor);

// Ends a run's compaction: drops what `--keep` does not keep, and leaves one window over all the
// rest. `done` counts the segments, for another thread to watch.
MUST_CHECK bool compactor_finish_run(struct compactor *compactor, int64_t length_ns,
                                     _Atomic int64_t *done, struct error *error);
