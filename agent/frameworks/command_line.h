// A command line that is fit to leave the node.
#pragma once

#include "common/buffer.h"

#define MAX_COMMAND_SIZE 512 // the rest is cut

// `arguments` each end with a NUL, and `script` points to one of them or into it. Appends them with
// spaces between. All is masked but the program, the script, the names of options and settings, and
// the values that redact_value() keeps.
void command_line_redact(const struct buffer *arguments, const char *script,
                         struct buffer *command);
