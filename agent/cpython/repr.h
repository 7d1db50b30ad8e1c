// Plain values as Python prints them.
#pragma once

#include "cpython/object.h"

// Appends str() of a str, bytes, int, float, or tuple of those. Past MAX_TEXT_LENGTH the rest is
// "...", and any other object inside a tuple is "?". False if the object is none of those.
MUST_CHECK bool repr_append(const struct python *python, const struct object *object,
                            struct buffer *text);
