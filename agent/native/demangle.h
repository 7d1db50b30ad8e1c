#pragma once

#include "common/buffer.h"

#define MAX_SYMBOL_SIZE 1024

// Replaces `name` with the function's name as its source has it, without parameters or the marks
// that compilers put on its parts. Cuts `symbol`.
void demangle(char *symbol, struct buffer *name);
