#include "discovery/inventory.h"

#include "common/clock.h"
#include "wire/message.h"

#include <unistd.h>

Wire__Inventory__Entry *inventory_describe(const struct program *program,
                                           const struct labels *user_labels, struct arena *arena)
{
    struct labels labels = program->info.labels;
    labels_set_all(&labels, user_labels->text);
    Wire__Inventory__Entry *entry = message_create(&wire__inventory__entry__descriptor, arena);
    entry->pid_namespace = procfs_pid_namespace(getpid());
    entry->pid = program->pid;
    entry->start_ticks = program->start_ticks;
    entry->role = program->info.role;
    entry->title = (char *)program->info.title;
    entry->command = (char *)program->info.command;
    entry->labels = arena_text(arena, labels.text);
    entry->python = (char *)program->python.version.text;
    entry->sampled = program->target != NULL;
    entry->elsewhere = program->lock.state == TARGET_LOCK_DENIED;
    entry->problem = (char *)program->problem.text;
    return entry;
}

Wire__Inventory *inventory_create(const struct discovery *discovery,
                                  const struct labels *user_labels, struct arena *arena)
{
    Wire__Inventory *inventory = message_create(&wire__inventory__descriptor, arena);
    inventory->n_entries = MIN(discovery->programs.count, MAX_INVENTORY_ENTRIES);
    inventory->entries = ARENA_NEW(arena, Wire__Inventory__Entry *, inventory->n_entries);
    for (size_t i = 0; i < inventory->n_entries; i++)
        inventory->entries[i] =
            inventory_describe(discovery->programs.items[i], user_labels, arena);
    return inventory;
}

struct gpu_set inventory_list_gpus(const struct discovery *discovery)
{
    struct gpu_set gpus = {0};
    array_each(program, &discovery->programs)
        gpu_set_add_all(&gpus, &(*program)->gpus);
    return gpus;
}

void inventory_describe_node(const struct discovery *discovery, Wire__Node *node)
{
    node->ray_jobs = (uint32_t *)discovery->scope.ray_jobs.ids;
    node->n_ray_jobs = discovery->scope.ray_jobs.count;
    array_each(program, &discovery->programs) {
        node->head |= (*program)->info.is_head;
        node->gpus = MAX(node->gpus, (*program)->info.gpus);
        if (*(*program)->info.ray_dashboard) {
            node->ray_dashboard = (*program)->info.ray_dashboard;
            node->ray_age_ns = clock_monotonic_ns() - (*program)->started_ns;
        }
    }
}
