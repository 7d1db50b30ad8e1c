// The jobs of a continuous store. There each process is assigned to a job once, as it appears, so
// that a job keeps its number however much around it is dropped.
#pragma once

#include "query/profile.h"

// Assigns the new processes of some nodes. False if there were none. It writes to the recording.
bool stored_jobs_assign(struct recording *recording, int64_t now_ns);

// Gives the members the jobs that they were assigned to, under names such as "train.py #17".
void stored_jobs_adopt(struct jobs *jobs, struct recording *recording);
const char *stored_job_name(const struct job_row *job, struct arena *arena);

// By its number, its name or its command. Of several it is the latest within the time, and with ~N
// after the pattern the Nth before that.
MUST_CHECK bool stored_jobs_find(struct recording *recording, const char *pattern,
                                 struct time_range time, struct arena *arena, struct job_row *job,
                                 struct error *error);
// Those that overlap the time, the latest first.
void stored_jobs_list(const struct profile *profile, struct time_range time, size_t limit,
                      struct arena *arena, job_rows *jobs);
