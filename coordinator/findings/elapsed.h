// From the time of threads to the elapsed time of the job, which is what a fix can save.
//
// Each part of the run is shared among what the job was waiting for then. Two tasks that run side
// by side get half of it each. A wait for other Python code gets none, since that code gets it. A
// background thread gets only what the main threads and tasks leave over.
#pragma once

#include "findings/run_stats.h"

// `sums` has the tallies' rows, by bucket.
void elapsed_share_out(struct run_stats *stats, const struct aggregate *sums);
