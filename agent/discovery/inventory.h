// What the coordinator hears of the node's processes.
#pragma once

#include "common/arena.h"
#include "discovery/discovery.h"
#include "wire/link.pb-c.h"

// The messages point into the programs. Each gets the user's labels on top of its own.
Wire__Inventory__Entry *inventory_describe(const struct program *program,
                                           const struct labels *user_labels, struct arena *arena);
Wire__Inventory *inventory_create(const struct discovery *discovery,
                                  const struct labels *user_labels, struct arena *arena);
// Those that any program may use.
struct gpu_set inventory_list_gpus(const struct discovery *discovery);
// Adds what the programs say of `head`, `gpus` and Ray.
void inventory_describe_node(const struct discovery *discovery, Wire__Node *node);
