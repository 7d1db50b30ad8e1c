// Objects that no root reaches. One that has more references than those objects account for was
// lost by C code, with all that it refers to. The rest keep each other alive in cycles.
//
// An object that came or moved while we searched looks lost too. So one counts as lost only if it
// is as the scan saw it, and if a second search misses it again.
#pragma once

#include "heap/roots.h"

#define PATH_OF_CHANGES "<changed meanwhile>"

// Gives them roots of their own. Returns the bytes that a second search should confirm.
uint64_t unreached_classify(struct roots *roots, struct owners *owners, bool is_second_search);
