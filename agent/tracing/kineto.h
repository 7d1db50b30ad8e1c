// The daemon's side of the protocol by which Kineto, PyTorch's profiler, asks for orders. A process
// that was started with KINETO_USE_DAEMON=1 asks every 5 s.
#pragma once

#include "common/base.h"

#include <sys/types.h>

MUST_CHECK bool kineto_listen(int *fd, struct error *error);

// Returns the settings of a trace to make, or "". The first pid is ours for the process, by the
// kernel's word, and the second its own.
typedef const char *kineto_orderer(void *context, pid_t pid, pid_t inner_pid);
// Answers one message, if one is there.
void kineto_answer(int fd, kineto_orderer *order, void *context);
