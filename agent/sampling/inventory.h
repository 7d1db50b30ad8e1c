// What the coordinator hears of the node's processes.
#pragma once

#include "common/arena.h"
#include "proto/link.pb-c.h"
#include "sampling/census.h"

// The message points into the census.
Wire__Inventory *inventory_create(const struct census *census, struct arena *arena);
// Sets `head` and `gpus`.
void inventory_describe_node(const struct census *census, Wire__Node *node);
