// What is at the other end of a process's socket or pipe.
#pragma once

#include "common/buffer.h"

#include <sys/types.h>

// `name` is under /proc/PID, such as "fd/3". Errs towards yes.
bool socket_is_tcp(pid_t pid, const char *name);
// Replaces `table` with those of the process's network: /proc/net/tcp and tcp6. That takes
// milliseconds.
void socket_read_table(pid_t pid, struct buffer *table);
// Appends " to ADDRESS:PORT", " from ADDRESS" or " listening on ADDRESS:PORT", if it is in the
// table.
void socket_append_peer(const char *table, uint64_t inode, struct buffer *text);

// `link` is as in /proc/PID/fd, such as "pipe:[1234]".
bool process_has_open(pid_t pid, const char *link);
