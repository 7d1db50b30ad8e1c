// A file for each process.
#include "export/export.h"

#include "common/file.h"
#include "model/role.h"
#include "query/catalog.h"

#include <ctype.h>

#define MAX_NODE_NAME 100

const char *const split_names[] = {"none", "process", NULL};

// Safe in any file system and shell, and unlike every other even where letter case is ignored.
static const char *name_file(const struct profile *profile, const struct profile_process *process,
                             const char *suffix, struct intern *taken, struct arena *arena)
{
    struct buffer name = {0};
    buffer_format(&name, "%.*s-%s-%u", MAX_NODE_NAME, profile->nodes.items[process->node].name,
                  role_name(process->row.role), process->row.pid);
    for (size_t i = 0; i < name.size; i++)
        name.bytes[i] =
            isalnum(name.bytes[i]) || (i && name.bytes[i] == '-') ? tolower(name.bytes[i]) : '_';
    size_t stem = name.size;
    for (uint32_t number = 2, count = intern_count(taken);
         intern_add_text(taken, buffer_text(&name)) < count; number++) {
        buffer_truncate(&name, stem);
        buffer_format(&name, ".%u", number);
    }
    buffer_append_text(&name, suffix);
    const char *text = arena_text(arena, buffer_text(&name));
    buffer_fini(&name);
    return text;
}

bool export_by_process(int format, struct profile *profile, struct export_options *options,
                       const char *folder, struct arena *arena, text_list *names,
                       struct error *error)
{
    const struct export_options given = *options;
    struct intern taken = {0};

    bool is_sound = folder_create(folder, error);
    profile_load_totals(profile);

    for (size_t i = 0; is_sound && i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        if (!process->seen.end_ns)
            continue;
        const char *name = name_file(profile, process, formats[format].suffixes[0], &taken, arena);
        struct selection selection = profile->selection;
        selection.only_node = profile->nodes.items[process->node].id;
        selection.only_process = process->identity;
        struct export_options its_own = given;
        struct profile part;
        char path[PATH_MAX];
        is_sound = profile_open(&part, catalog_folder(profile), selection, error) &&
                   path_join(folder, name, path, error) &&
                   export_to_file(format, &part, &its_own, path, error);
        profile_fini(&part);
        options->resolution_ns = MAX(options->resolution_ns, its_own.resolution_ns);
        array_push(names, name);
    }

    intern_fini(&taken);
    return is_sound;
}
