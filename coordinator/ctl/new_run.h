// Writes a finished run from other runs or traces, for `merge` and `cut`.
#pragma once

#include "service/flags.h"

// It may lengthen the run.
typedef bool run_filler(struct recording *recording, struct run *run, void *context,
                        struct error *error);

// Gives the run an id of its own, and writes what a stop would. Returns the exit status.
int new_run_write(struct run *run, const struct run_flags *flags, run_filler *fill, void *context);
