// Checks what an agent needs of its node, for 'profctl doctor'.
#pragma once

#include "discovery/discovery.h"
#include "wire/link.pb-c.h"

#define CHECKUP_POLL_NS (20 * MILLISECOND)

struct checkup_settings {
    char *const *argv; // the agent's, for a command that starts it again
    const char *spool_folder;
    size_t spool_bytes;
    bool ignores_gpus, needs_perf;
};

struct node_checkup *node_checkup_create(const struct checkup_settings *settings,
                                         const struct discovery *discovery);
void node_checkup_destroy(struct node_checkup *node);
// Null while it waits for the GPU's driver, which is for a few seconds at most. Never blocks.
Wire__Checkup *node_checkup_run(struct node_checkup *node);
