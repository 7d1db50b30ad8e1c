#include "sampling/inventory.h"

#include "os/devices.h"
#include "proto/message.h"

#include <unistd.h>

#define MAX_ENTRIES 16384

Wire__Inventory *inventory_create(const struct census *census, struct arena *arena)
{
    uint64_t pid_namespace = procfs_pid_namespace(getpid());
    Wire__Inventory *inventory = message_create(&wire__inventory__descriptor, arena);
    inventory->n_entries = MIN(census->programs.count, MAX_ENTRIES);
    inventory->entries = ARENA_NEW(arena, Wire__Inventory__Entry *, inventory->n_entries);
    for (size_t i = 0; i < inventory->n_entries; i++) {
        struct program *program = census->programs.items[i];
        Wire__Inventory__Entry *entry = inventory->entries[i] =
            message_create(&wire__inventory__entry__descriptor, arena);
        entry->pid_namespace = pid_namespace;
        entry->pid = program->pid;
        entry->start_ticks = program->start_ticks;
        entry->role = program->purpose.role;
        entry->title = program->purpose.title;
        entry->python = program->python.version.text;
        entry->sampled = program->target != NULL;
        entry->problem = program->problem.text;
    }
    return inventory;
}

void inventory_describe_node(const struct census *census, Wire__Node *node)
{
    node->head = false;
    node->gpus = devices_count_gpus();
    array_each(program, &census->programs) {
        node->head |= (*program)->purpose.is_head;
        node->gpus = MAX(node->gpus, (*program)->purpose.gpus);
    }
}
