#include "export/tracks.h"

#include <string.h>

static uint32_t name_process(struct tracks *tracks, uint32_t pid, const char *labels,
                             uint32_t order)
{
    uint64_t hash =
        hash_bytes(hash_bytes(0, labels, strlen(labels)), tracks->text.bytes, tracks->text.size) |
        1;
    if (map_get(&tracks->named, pid) != hash)
        tracks->format->name_process(tracks->context, pid, buffer_text(&tracks->text), labels,
                                     order);
    map_put(&tracks->named, pid, hash);
    return pid;
}

// Pids are odd and tracks even: a tid that equals a pid is taken for that process's main thread.
static uint32_t pid_of(const struct tracks *tracks, uint32_t process)
{
    return 2 * (tracks->profile->nodes.count + process) + 1;
}

static void rename_process(struct tracks *tracks, uint32_t index)
{
    const struct profile_process *process = &tracks->profile->processes.items[index];
    buffer_truncate(&tracks->text, 0);
    profile_label_process(tracks->profile, index, &tracks->text);
    struct labels shown =
        labels_without_hidden(dictionary_string(&tracks->profile->dictionary, process->row.labels));
    name_process(tracks, pid_of(tracks, index), shown.text, 2 * process->node + 1);
}

uint32_t tracks_pid_of_process(struct tracks *tracks, uint32_t process)
{
    if (!map_get(&tracks->named, pid_of(tracks, process)))
        rename_process(tracks, process);
    return pid_of(tracks, process);
}

uint32_t tracks_pid_of_node(struct tracks *tracks, uint32_t node)
{
    buffer_truncate(&tracks->text, 0);
    buffer_format(&tracks->text, "%s: the node", tracks->profile->nodes.items[node].name);
    return name_process(tracks, 2 * node + 1, "", 2 * node);
}

uint32_t tracks_find(struct tracks *tracks, struct track_key key, bool *is_new)
{
    uint32_t count = intern_count(&tracks->keys),
             number = intern_add(&tracks->keys, &key, sizeof key);
    *is_new = number == count;
    return number;
}

struct track tracks_get(const struct tracks *tracks, uint32_t number)
{
    const struct track_key *key = intern_key(&tracks->keys, number);
    return (struct track){key->pid, 2 * number + 2};
}

void tracks_name(struct tracks *tracks, uint32_t number, const char *name)
{
    const struct track_key *key = intern_key(&tracks->keys, number);
    tracks->format->name_track(tracks->context, tracks_get(tracks, number), key->kind, name);
}

void tracks_conclude(struct tracks *tracks)
{
    for (uint32_t process = 0; process < tracks->profile->processes.count; process++)
        if (map_get(&tracks->named, pid_of(tracks, process)))
            rename_process(tracks, process);
    map_fini(&tracks->named);
    intern_fini(&tracks->keys);
    buffer_fini(&tracks->text);
}
