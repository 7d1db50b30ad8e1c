// Finds where code came from, when the file that it names is none: a function that was sent by
// value, or a notebook's cell.
#pragma once

#include "cpython/frame.h"
#include "discovery/program.h"
#include "sampling/sources.h"

// Gives the frame's code its true file, if that can be found, and leaves a cell's text in the
// queue. The cell may be in the kernel of any of the programs.
void code_origin_find(struct code_cache *codes, const struct raw_frame *frame,
                      struct program *owner, const program_list *programs,
                      struct source_queue *queue);
