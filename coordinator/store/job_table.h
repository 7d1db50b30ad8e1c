// A continuous store's list of jobs, and which process is part of which. Text lives in `arena`.
#pragma once

#include "store/recording.h"

// Those that overlap the time, the latest start first. It replaces the list.
void job_table_read(struct recording *recording, struct time_range time, size_t limit,
                    struct arena *arena, job_rows *jobs);
// Gives each in turn, the latest start first, until `wants_more` is false. A row lasts for its
// call, and has no review.
void job_table_search(struct recording *recording, struct time_range time,
                      bool (*wants_more)(void *context, const struct job_row *job), void *context);
MUST_CHECK bool job_table_find(struct recording *recording, int64_t id, struct arena *arena,
                               struct job_row *job);

// Writing.

// Some of the nodes that have processes to assign. Only their ids are set.
void job_table_read_unassigned(struct recording *recording, size_t limit, node_rows *nodes);
void job_table_mark_assigned(struct recording *recording, int64_t node);
// The latest with that key that ran until then; or 0.
int64_t job_table_find_key(struct recording *recording, const char *key, int64_t since_ns);
// One of that command that has started since then, and has nothing on this node; or 0.
int64_t job_table_find_twin(struct recording *recording, const char *command, int64_t node,
                            int64_t since_ns);
int64_t job_table_add(struct recording *recording, const char *key, int64_t now_ns);
void job_table_name(struct recording *recording, int64_t job, const char *name,
                    const char *command);
void job_table_assign(struct recording *recording, const struct listed_process *process,
                      int64_t job, const char *key, int64_t now_ns);
// Ends the jobs that have no living process on a node that has been connected since then, and
// takes that back for those that have one after all.
void job_table_update_ends(struct recording *recording, int64_t since_ns, int64_t now_ns);

// The one whose review has been due for longest.
MUST_CHECK bool job_table_find_due(struct recording *recording, int64_t now_ns, struct arena *arena,
                                   struct job_row *job);
// `job` is as it was when the review began. If it had ended, that was its last, and it takes the
// time in which it was `seen`.
void job_table_put_review(struct recording *recording, const struct job_row *job,
                          const char *review, struct time_range seen, int64_t next_ns);
