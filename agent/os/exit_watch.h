// How a process that is not our child has ended.
#pragma once

#include "common/base.h"

#include <sys/types.h>

#define STATUS_UNKNOWN (-1)

// A descriptor to open while the process lives; -1 on a kernel that has none.
int exit_watch_open(pid_t pid);

// As waitpid() gives it. From Linux 6.15 the descriptor always knows. Before, it is known only
// until the parent collects it.
int exit_watch_status(int watch_fd, pid_t pid, uint64_t start_ticks);
