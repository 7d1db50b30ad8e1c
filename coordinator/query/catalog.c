#include "query/catalog.h"

#include "store/ray_tasks.h"
#include "store/reader.h"
#include "store/sources.h"

const char *catalog_folder(const struct profile *profile)
{
    return recording_folder(profile->recording);
}

bool catalog_protect(const char *path, struct error *error)
{
    return recording_protect(path, error);
}

struct damage catalog_damage(const struct profile *profile)
{
    return (struct damage){recording_is_damaged(profile->recording),
                           store_reader_count_damaged(profile->reader),
                           recording_lacks_log(profile->recording)};
}

void catalog_read_processes(const struct profile *profile, const struct node_row *node,
                            bool only_alive, size_t limit, struct arena *arena,
                            listed_processes *processes)
{
    recording_read_processes(profile->recording, node->id, only_alive, limit, arena, processes);
}

void catalog_read_notices(const struct profile *profile, const struct node_row *node,
                          struct arena *arena, text_list *notices)
{
    recording_read_notices(profile->recording, node->id, arena, notices);
}

bool catalog_is_alive(const struct profile *profile, uint32_t index)
{
    const struct profile_process *process = &profile->processes.items[index];
    return recording_has_process(profile->recording, profile->nodes.items[process->node].id,
                                 process->row.pid);
}

int64_t catalog_count_passed_over(const struct profile *profile, const struct node_row *node)
{
    return recording_count_passed_over(profile->recording, node->id);
}

int64_t catalog_count_elsewhere(const struct profile *profile, const struct node_row *node)
{
    return recording_count_elsewhere(profile->recording, node->id);
}

int64_t catalog_count_dashboard_tasks(const struct profile *profile)
{
    return recording_count_ray_tasks(profile->recording);
}

void catalog_read_sources(const struct profile *profile,
                          void (*take)(void *context, const struct source *source), void *context)
{
    recording_read_sources(profile->recording, take, context);
}

size_t catalog_read_source_text(const struct profile *profile, int64_t text, struct buffer *plain)
{
    return recording_read_source_text(profile->recording, text, plain);
}

int64_t catalog_next_leaf(const struct profile *profile, int64_t after, struct time_range *time)
{
    return recording_next_leaf(profile->recording, after, time);
}

struct time_range catalog_thin_time(const struct profile *profile)
{
    return recording_read_thin_time(profile->recording);
}
