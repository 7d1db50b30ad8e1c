// Copies the rows that a cut-out run needs beside its windows, from the run that it is part of.
#pragma once

#include "store/recording.h"

struct cut_source {
    const char *folder;
    struct time_range time; // which begins the new run
};

// Call these in this order. Each node keeps its id, and gets one agent with the same.
MUST_CHECK bool cut_begin(struct recording *recording, struct cut_source source,
                          struct error *error);
void cut_add_process(struct recording *recording, int64_t node, uint32_t pid, uint64_t start_ticks);
void cut_add_file(struct recording *recording, const char *path);
void cut_add_node(struct recording *recording, const struct node_row *node);
MUST_CHECK bool cut_end(struct recording *recording, struct cut_source source, struct error *error);
