#pragma once

#include "cpython/layout.h"

// Expands a code object's line table to a line for each of its `count` code units. A unit that the
// table gives no line, being the compiler's own, takes the line before it.
void lines_expand(enum line_format format, struct view table, uint32_t first_line, uint32_t *lines,
                  size_t count);
