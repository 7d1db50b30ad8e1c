// A comparison, for people. A limit of 0 is all rows.
#pragma once

#include "findings/comparison.h"

void comparison_print(struct comparison *comparison, size_t limit);
