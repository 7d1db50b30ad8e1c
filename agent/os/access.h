// Why the kernel will not let us read a process, and what would change that.
#pragma once

#include "common/base.h"

#include <sys/types.h>

#define ACCESS_DENIED "permission denied" // starts each explanation

enum access_cure {
    ACCESS_NEEDS_ROOT,
    ACCESS_NEEDS_CAPABILITY, // we are root without it, as in a container
    ACCESS_NEEDS_POLICY,     // we have it, and a security policy forbids its use
    ACCESS_NEEDS_REBOOT,     // Yama forbids all reading
};

void access_explain(pid_t pid, struct error *explanation);
enum access_cure access_choose_cure(void); // for any denial
bool access_is_privileged(void);           // to read every user's processes

// Whether this program could read a process of the same user that is not its descendant, as jobs
// usually are not. It tries, on a process made for the purpose.
MUST_CHECK bool access_check(struct error *error);
// Of a process whose memory we can read: whether its environment, open files and waits are closed
// to us.
bool access_lacks_files(pid_t pid);
