// Where a process asks to be sampled: an abstract socket, which leaves no file behind, and which
// only one agent can hold. A knock is a process id in decimal, perhaps with a space and a Ray job's
// id. The answer is the agent's process id.
#pragma once

#include "common/base.h"

#include <sys/types.h>

#define MAX_ATTACH_SOCKET_NAME 100

MUST_CHECK bool attach_socket_open(const char *name, int *attach_socket_fd, struct error *error);
// Answers one knock, after `admit` has returned. Other users' are ignored.
void attach_socket_answer(int attach_socket_fd,
                          void (*admit)(void *context, pid_t pid, const char *ray_job),
                          void *context);
