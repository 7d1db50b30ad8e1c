// What a process is for.
#pragma once

#include "wire/batch.pb-c.h"

#include <stdbool.h>

#define ROLE_COUNT (WIRE__ROLE__LOADER + 1)
#define ROLE_BIT(role) (1U << (role))

// Indexed by role, then "all", then NULL: the choices of --include.
extern const char *const role_names[ROLE_COUNT + 2];

const char *role_name(uint32_t role); // also for a role from a later release
// A Python process that is not Ray's, Dask's or a helper.
bool role_is_plain(uint32_t role);
Wire__Role role_from_name(const char *name); // a plain one if it is not known
// Loaders and other children inherit a rank's labels, and launchers can have them first.
bool role_can_have_a_rank(uint32_t role);
// Sampled only with --include.
bool role_is_infrastructure(Wire__Role role);
bool role_is_left_out(const char *name, unsigned include);
// Always sampled, whatever --max-targets says.
bool role_is_central(Wire__Role role);
// A framework's worker, which is there for tasks whether it has had any or not.
bool role_runs_tasks(uint32_t role);
