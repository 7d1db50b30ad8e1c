#include "findings/source_lines.h"

#include "common/text.h"
#include "query/catalog.h"

#include <string.h>

struct file {
    const char *path;
    int64_t text;
    const char **lines;
    uint32_t count;
};

static void match_source(void *context, const struct source *source)
{
    struct file *file = context;
    if (!file->text && text_equal(source->path, file->path))
        file->text = source->text;
}

static struct file *read_file(const struct profile *profile, uint32_t path, struct arena *arena)
{
    struct file *file = ARENA_NEW(arena, struct file, 1);
    struct buffer text = {0};
    *file = (struct file){.path = dictionary_string(&profile->dictionary, path)};
    catalog_read_sources(profile, match_source, file);
    catalog_read_source_text(profile, file->text, &text);
    char *rest = arena_text(arena, buffer_text(&text));
    buffer_fini(&text);
    size_t breaks = 0;
    for (const char *at = rest; *at; at++)
        breaks += *at == '\n';
    file->lines = ARENA_NEW(arena, const char *, breaks + 1);
    for (char *line; (line = strsep(&rest, "\n"));) {
        line[strcspn(line, "#\r")] = 0;
        file->lines[file->count++] = line + strspn(line, " \t");
    }
    return file;
}

const char *source_lines_get(struct source_lines *lines, const struct profile *profile,
                             uint32_t frame)
{
    struct frame place = dictionary_frame(&profile->dictionary, frame);
    struct file *file = map_get_pointer(&lines->files, place.file);
    if (!file) {
        file = read_file(profile, place.file, &lines->arena);
        map_put_pointer(&lines->files, place.file, file);
    }
    return place.line && place.line <= file->count ? file->lines[place.line - 1] : "";
}

void source_lines_fini(struct source_lines *lines)
{
    map_fini(&lines->files);
    arena_fini(&lines->arena);
}
