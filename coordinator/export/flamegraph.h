#pragma once

#include "findings/comparison.h"

#include <stdio.h>

// A box is as wide as the mean of its two sides, so that what is gone shows as well as what is new.
void flamegraph_write_comparison(struct comparison *comparison, FILE *stream);
