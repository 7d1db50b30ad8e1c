// Why the kernel will not let us read a process, and what would change that.
#pragma once

#include "common/base.h"

#include <sys/types.h>

void access_explain(pid_t pid, struct error *explanation);

// Whether this program could read a process of the same user that is not its descendant, as jobs
// usually are not. It tries, on a process made for the purpose. Call it before any thread starts.
MUST_CHECK bool access_check(struct error *error);
// Of a process whose memory we can read: whether its environment, open files and waits are closed
// to us.
bool access_lacks_files(pid_t pid);
