// The table of processes, which inventories, samples and deaths all add to.
#pragma once

#include "store/recording.h"

// Returns its id. What `is_latest` replaces what is known; anything else only fills a gap.
int64_t processes_put(struct recording *recording, int64_t agent,
                      const Wire__Inventory__Entry *entry, bool is_latest);

// The columns that processes_read_row() takes.
#define PROCESS_COLUMNS                                                                  \
    "pid, start_ticks, role, title, python, command, processes.labels, problem, alive, " \
    "processes.sampled, elsewhere, singled_out, peak_kib, processes.limit_kib"

struct row;
struct listed_process processes_read_row(struct row *row);
