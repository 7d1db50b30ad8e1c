// What was in processes' memory.
#pragma once

#include "store/recording.h"

void recording_add_census(struct recording *recording, const struct agent_row *agent,
                          const Wire__Delivery *delivery, const Wire__Census *census);
// The last `limit` from that time, by process and then in order of time.
void recording_list_censuses(struct recording *recording, int64_t from_ns, int64_t to_ns,
                             size_t limit, struct arena *arena, census_rows *rows);
// Null if it is damaged.
const Wire__Census *recording_read_census(struct recording *recording, int64_t id,
                                          struct arena *arena);
