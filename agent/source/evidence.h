// What a code object says of the file that it came from. A relative path does not say which file
// that is: the process may have changed its folder since.
#pragma once

#include "cpython/code.h"

struct evidence {
    struct buffer names; // each ends with a NUL
    ARRAY(uint32_t) lines;
};

void evidence_init(struct evidence *evidence, const struct python *python, const struct code *code);
void evidence_fini(struct evidence *evidence);

// Whether the source has every name that the code uses, and a statement on each of its lines.
bool evidence_fits(const struct evidence *evidence, const char *source);
