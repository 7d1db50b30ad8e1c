// Python source that is fit to leave the node.
#pragma once

#include "common/buffer.h"

// Appends the source with *** for each string literal, and each word of a comment, that could be a
// credential. Every line keeps its number, and ends in LF.
void literals_mask(const char *source, struct buffer *masked);
