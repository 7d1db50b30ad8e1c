// The state in which this program was started, and starting another in that same state.
#pragma once

#include "common/base.h"

#include <sys/types.h>

#define NO_DESCRIPTOR (-1)

// Call it first. It notes the state, and then makes it one that our programs can work in: signals
// arrive, a broken pipe is an error, and no file that we open becomes a standard stream.
void launch_init(void);

// Blocks all but SIGCHLD and those of a crash. Call it before any thread starts.
void launch_block_signals(void);
// Undoes those two, and any change to the limit on files, the scheduling policy or the time slice.
void launch_restore(void);
// The same, and then becomes the program. If it cannot, it says why and exits as a shell would.
_Noreturn void launch_exec(char *const *argv);
// As a child, which also inherits `descriptor`. Sets errno and is negative on failure.
pid_t launch_child(char *const *argv, int descriptor);

// Closes the descriptors that we inherited, but for standard error and `kept`, so that their other
// ends see them closed when the child closes them.
void launch_release_descriptors(int kept);
// Also leaves the session, and so the terminal's signals and the group's.
void launch_detach(int kept);

// Says so if a child of ours that should have ended well has not. True if it has.
bool launch_check_end(const char *program, int wait_status);
