// The nodes' dumps, with threads that have the same stack put together. docs/cli.md lists the
// fields of its JSON.
#pragma once

#include "wire/link.pb-c.h"

#include <cjson/cJSON.h>

// With pids, which must outlive it, it takes only those processes.
struct dump_groups *dump_groups_create(const uint32_t *pids, size_t pid_count);
void dump_groups_destroy(struct dump_groups *dump_groups);

// The dump is untrusted. What is wrong with it becomes one of the dump's problems.
void dump_groups_add(struct dump_groups *dump_groups, const char *node, const Wire__Dump *dump);
// The job's own stacks come first, and of those the rarest. The caller owns the result.
cJSON *dump_groups_to_json(struct dump_groups *dump_groups);
