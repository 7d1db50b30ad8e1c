// The text of the files that ran.
#include "common/text.h"
#include "export/page/writer.h"
#include "query/catalog.h"

#include <string.h>

struct source_writer {
    struct writer *writer;
    struct map texts; // by id, our row plus 1; or by path, its first version
    size_t budget;
    bool has_versions;
};

static void compare_version(void *context, const struct source *source)
{
    struct source_writer *sources = context;
    const char *file = sources->writer->request->file;
    if (file && !text_equal(file, source->path))
        return;
    uint64_t path = hash_bytes(0, source->path, strlen(source->path)),
             version = 2 * source->text + source->has_changed + 1;
    if (!map_get(&sources->texts, path))
        map_put(&sources->texts, path, version);
    sources->has_versions |= map_get(&sources->texts, path) != version;
}

bool sources_have_versions(struct writer *writer)
{
    struct source_writer sources = {.writer = writer};
    catalog_read_sources(writer->profile, compare_version, &sources);
    map_fini(&sources.texts);
    return sources.has_versions;
}

static void write_source(void *context, const struct source *source)
{
    struct source_writer *sources = context;
    struct writer *writer = sources->writer;
    const char *file = writer->request->file;
    const struct node_row *node = profile_find_node(writer->profile, source->node);
    uint32_t path;
    if (!node || (file && !text_equal(file, source->path)) ||
        !intern_find(&writer->used.strings, source->path, strlen(source->path), &path))
        return;
    // Each text is read once, however many nodes have it.
    if (!map_get(&sources->texts, source->text)) {
        buffer_truncate(&writer->text, 0);
        size_t size = catalog_read_source_text(writer->profile, source->text, &writer->text);
        bool fits = size <= sources->budget;
        sources->budget -= fits ? size : 0;
        map_put(&sources->texts, source->text,
                1 + (fits ? writer_use_text(writer, buffer_text(&writer->text)) : EMPTY_STRING));
    }
    ADD_NUMBERS(writer, path, writer_use_text(writer, node->name), source->pid,
                map_get(&sources->texts, source->text) - 1, writer_use_text(writer, source->commit),
                source->has_changed);
}

void write_sources(struct writer *writer)
{
    struct source_writer sources = {writer, .budget = writer->request->max_bytes / 3};
    writer_open_list(writer, "sources");
    catalog_read_sources(writer->profile, write_source, &sources);
    writer_close_list(writer);
    map_fini(&sources.texts);
}
