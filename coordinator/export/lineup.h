// The nodes' dumps, with threads that have the same stack put together. docs/cli.md lists the
// fields of its JSON.
#pragma once

#include "proto/link.pb-c.h"

#include <cjson/cJSON.h>

// With pids, which must outlive it, it takes only those processes.
struct lineup *lineup_create(const uint32_t *pids, size_t pid_count);
void lineup_destroy(struct lineup *lineup);

// The dump is untrusted. What is wrong with it becomes one of the lineup's problems.
void lineup_add(struct lineup *lineup, const char *node, const Wire__Dump *dump);
// The job's own stacks come first, and of those the rarest. The caller owns the result.
cJSON *lineup_to_json(struct lineup *lineup);
