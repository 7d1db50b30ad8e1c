// Takes from this process all that unwinding does not need.
#pragma once

#include "common/base.h"

// Afterwards it can only use `socket` and allocate memory, and it ends when its parent does. A
// container may forbid some of the steps. False, with errno set, if it is left with both
// capabilities and the system calls to use them.
MUST_CHECK bool confine(int socket);
