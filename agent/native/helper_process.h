// Starts and ends the helper process: this same program, run again under another name.
#pragma once

#include "common/clock.h"
#include "native/messages.h"

// Zeroed is none.
struct helper_process {
    pid_t pid;
    int socket;
};

// The program's main() must call helper_serve().
MUST_CHECK bool helper_process_start(struct helper_process *process, int capture_fd,
                                     struct error *error);
// Kills it, if it still runs. The result is the signal that ended it, or 0 if that is not known.
int helper_process_stop(struct helper_process *process);

// How long helper_process_receive() waits.
void helper_process_set_patience(const struct helper_process *process, int64_t patience_ns);
// False if it has ended, or does not read.
MUST_CHECK bool helper_process_send(const struct helper_process *process, const void *message,
                                    size_t size);

enum reception {
    RECEIVED,
    RECEIVED_NOTHING,
    RECEIVED_END, // or a message of the wrong size
};

enum reception helper_process_receive(const struct helper_process *process, bool waits,
                                      struct helper_message *message);
