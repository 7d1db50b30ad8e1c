#include "os/maps.h"

#include "common/text.h"
#include "os/procfs.h"

#include <limits.h>

#define MAX_MAPS_SIZE (16 * MIB)

bool maps_read(pid_t pid, struct maps *maps)
{
    *maps = (struct maps){0};
    char program[PATH_MAX];
    if (!procfs_link(pid, "exe", program, sizeof program) ||
        !procfs_read(pid, "maps", MAX_MAPS_SIZE, &maps->text))
        return false;
    buffer_append_text(&maps->text, "\n");

    // A line is "start-end permissions offset device inode path". A file counts once a mapping of
    // its start is followed by a writable one, which leaves out those mapped merely as data.
    struct mapped_file file = {0};
    char *rest = NULL;
    for (char *line = (char *)maps->text.bytes; (line = strtok_r(line, "\n", &rest)); line = NULL) {
        const char *permissions = strchr(line, ' '), *path = strchr(line, '/');
        if (!permissions || !path || path < permissions + 6)
            continue;
        if (strtoull(permissions + 6, NULL, 16) == 0)
            file = (struct mapped_file){strtoull(line, NULL, 16), path, text_equal(path, program)};
        if (!file.path || permissions[2] != 'w' || permissions[4] != 'p' ||
            !text_equal(path, file.path))
            continue;
        array_push(&maps->files, file);
        if (file.is_program) {
            *array_last(&maps->files) = maps->files.items[0];
            maps->files.items[0] = file;
        }
        file.path = NULL;
    }
    return true;
}

void maps_fini(struct maps *maps)
{
    buffer_fini(&maps->text);
    array_fini(&maps->files);
}
