// How processes ended.
#pragma once

#include "store/recording.h"

void recording_add_death(struct recording *recording, const struct agent_row *agent,
                         const Wire__Delivery *delivery, const Wire__Death *death);
// Up to `limit` that were no clean exit: those for want of memory first, and then in order of time.
void recording_read_deaths(struct recording *recording, size_t limit, struct arena *arena,
                           death_list *deaths);
