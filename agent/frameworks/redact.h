// A command line that is fit to leave the node.
#pragma once

#include "common/buffer.h"

#define MAX_COMMAND_SIZE 512 // the rest is cut

// `arguments` each end with a NUL. Appends them with spaces between, and *** in the place of each
// password, token or key, and of the user's part of each URL.
void redact_command(const struct buffer *arguments, struct buffer *command);
