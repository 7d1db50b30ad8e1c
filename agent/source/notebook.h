// A notebook's code has no file. Its kernel keeps each cell's number and text in memory.
#pragma once

#include "cpython/dict.h"
#include "source/evidence.h"

#define MAX_CELL_SIZE (256 * KIB)

// Of one process, which may be no kernel. Zeroed is new.
struct notebook {
    struct global_search shell, lines;
};

// Whether a kernel may have given code this file name.
bool is_name_of_a_cell(const char *file);

// Finds the cell of that file name, or without one the latest that fits the evidence. Returns its
// number, as in In[3], and replaces `text`; or returns 0.
uint64_t notebook_find_cell(struct notebook *notebook, const struct python *python,
                            const char *file, const struct evidence *evidence, struct buffer *text);
