// A walk up a capture's stack, one rule at a time.
#pragma once

#include "native/helper/rules.h"

void walk_stack(struct rules *rules, const struct capture *capture, struct walk *walk);
