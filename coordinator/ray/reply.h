// What /api/v0/tasks?detail=1 answers.
#pragma once

#include "store/ray_tasks.h"

typedef ARRAY(struct ray_task) ray_tasks;

// Appends the tasks, whose text lives in `arena`. `*total` also counts those that Ray left out.
// Changes `text`.
MUST_CHECK bool ray_reply_parse(struct buffer *text, struct arena *arena, ray_tasks *tasks,
                                int64_t *total, struct error *error);
