#include "os/maps.h"

#include "common/text.h"
#include "os/procfs.h"

#include <limits.h>

#define MAX_MAPS_SIZE (16 * MIB)

struct mapping {
    remote_address start, end;
    const char *permissions, *path;
    uint64_t offset, inode;
};

// A line is "start-end permissions offset device inode path".
static bool parse_mapping(char *line, struct mapping *mapping)
{
    mapping->start = strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    mapping->end = strtoull(line + 1, &line, 16);
    if (strnlen(line, 7) < 7)
        return false;
    mapping->permissions = line + 1;
    mapping->offset = strtoull(line + 6, &line, 16);
    line += strspn(line, " ");
    mapping->inode = strtoull(line + strcspn(line, " "), &line, 10);
    mapping->path = line + strspn(line, " ");
    return true;
}

// A file counts once a mapping of its start is followed by a writable one, which leaves out those
// mapped merely as data.
static void note_file(struct maps *maps, const struct mapping *mapping, const char *program,
                      struct mapped_file *file)
{
    if (mapping->offset == 0)
        *file =
            (struct mapped_file){mapping->start, mapping->path, text_equal(mapping->path, program)};
    if (!file->path || mapping->permissions[1] != 'w' || mapping->permissions[3] != 'p' ||
        !text_equal(mapping->path, file->path))
        return;
    array_push(&maps->files, *file);
    if (file->is_program) {
        *array_last(&maps->files) = maps->files.items[0];
        maps->files.items[0] = *file;
    }
    file->path = NULL;
}

// Several parts of a small library can come from its first page.
static void note_code(struct maps *maps, const struct mapping *mapping, struct mapping *header)
{
    bool is_same_file = header->path && text_equal(mapping->path, header->path);
    if (mapping->offset == 0 && *mapping->path &&
        !(is_same_file && mapping->permissions[2] == 'x' && header->end == mapping->start)) {
        *header = *mapping;
        is_same_file = true;
    }
    if (mapping->permissions[2] == 'x')
        array_push(&maps->code, (struct mapped_code){mapping->start, mapping->end,
                                                     is_same_file ? header->start : 0,
                                                     mapping->path, mapping->inode});
}

bool maps_read(pid_t pid, struct maps *maps)
{
    *maps = (struct maps){0};
    char program[PATH_MAX];
    if (!procfs_link(pid, "exe", program, sizeof program) ||
        !procfs_read(pid, "maps", MAX_MAPS_SIZE, &maps->text))
        return false;
    buffer_append_text(&maps->text, "\n");

    struct mapped_file file = {0};
    struct mapping mapping, header = {0};
    char *rest = NULL;
    for (char *line = (char *)maps->text.bytes; (line = strtok_r(line, "\n", &rest)); line = NULL) {
        if (!parse_mapping(line, &mapping))
            continue;
        if (*mapping.path == '/')
            note_file(maps, &mapping, program, &file);
        note_code(maps, &mapping, &header);
    }
    return true;
}

void maps_fini(struct maps *maps)
{
    buffer_fini(&maps->text);
    array_fini(&maps->files);
    array_fini(&maps->code);
}
