// From what the rules have found to what the user reads: one finding for each cause, the gravest
// first.
#pragma once

#include "findings/rules.h"

// Folds one job's findings into those that explain them.
void verdict_merge(struct analysis *analysis);
// Ranks all of them, and says what each would save and what it rests on.
void verdict_finish(struct analysis *analysis);
