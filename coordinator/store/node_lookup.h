// Finding nodes in the recording, for a coordinator that keeps only recent ones in memory. Rows
// come without their counts, and text lives in `arena`.
#pragma once

#include "store/recording.h"

MUST_CHECK bool recording_find_node(struct recording *recording, int64_t id, struct arena *arena,
                                    struct node_row *node);
bool recording_has_node_named(struct recording *recording, const char *name);

// These three add to the list. The first gives those that are marked as connected or sampled.
void recording_read_present_nodes(struct recording *recording, struct arena *arena,
                                  node_rows *nodes);
void recording_read_namesakes(struct recording *recording, const char *given_name,
                              const char *machine, struct arena *arena, node_rows *nodes);
void recording_read_matching_nodes(struct recording *recording, char *const *patterns, size_t count,
                                   struct arena *arena, node_rows *nodes);

// Leaves no process singled out.
void recording_pause_every_node(struct recording *recording, bool is_paused);
