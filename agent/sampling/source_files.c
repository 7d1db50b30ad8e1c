#include "sampling/source_files.h"

#include "source/literals.h"

#include <sodium.h>
#include <string.h>

#define MAX_SIZE_IN_USE (32 * MIB)
#define MAX_UNUSED_SIZE (2 * MIB)
#define MAX_UNUSED_FILES 256
#define MAX_PATHS 16384

enum line_state {
    LINE_UNSEEN,
    LINE_NEW,
    LINE_SENT
};

struct source_file {
    struct sources *sources;
    uint64_t version;
    size_t users;         // processes, and the list of those with news
    Wire__Source source;  // as its first process has it; the text is all of it, masked
    ARRAY(uint8_t) lines; // a line_state for each, from the first
    bool has_news;
    struct arena arena;
};

static void remove_from_unused(struct sources *sources, const struct source_file *file)
{
    size_t kept = 0;
    array_each(each, &sources->unused)
        if (*each != file)
            sources->unused.items[kept++] = *each;
    sources->unused.count = kept;
    sources->unused_size -= file->source.text.len;
}

static void forget_longest_unused(struct sources *sources)
{
    struct source_file *file = sources->unused.items[0];
    remove_from_unused(sources, file);
    map_remove(&sources->files, file->version);
    sources->size -= file->source.text.len;
    array_fini(&file->lines);
    arena_fini(&file->arena);
    free(file);
}

void source_file_release(struct source_file *file)
{
    if (!file || --file->users)
        return;
    struct sources *sources = file->sources;
    array_push(&sources->unused, file);
    sources->unused_size += file->source.text.len;
    while (sources->unused.count > MAX_UNUSED_FILES || sources->unused_size > MAX_UNUSED_SIZE)
        forget_longest_unused(sources);
}

void sources_fini(struct sources *sources)
{
    array_each(file, &sources->with_news)
        source_file_release(*file);
    while (sources->unused.count)
        forget_longest_unused(sources);
    map_fini(&sources->files);
    map_fini(&sources->first_versions);
    array_fini(&sources->with_news);
    array_fini(&sources->unused);
}

bool sources_is_full(const struct sources *sources)
{
    return sources->size - sources->unused_size > MAX_SIZE_IN_USE;
}

bool sources_is_exception(struct sources *sources, uint64_t path_hash, uint64_t version)
{
    if (!map_get(&sources->first_versions, path_hash)) {
        // The coordinator still knows, and makes an exception of what we then take for the first.
        if (sources->first_versions.count == MAX_PATHS)
            map_clear(&sources->first_versions);
        map_put(&sources->first_versions, path_hash, version);
    }
    return map_get(&sources->first_versions, path_hash) != version;
}

struct source_file *sources_use(struct sources *sources, uint64_t version)
{
    struct source_file *file = map_get_pointer(&sources->files, version);
    if (file && !file->users++)
        remove_from_unused(sources, file);
    return file;
}

static ProtobufCBinaryData keep_compressed(const struct buffer *text, struct arena *arena)
{
    struct buffer compressed = {0};
    compress_bytes(buffer_text(text), text->size, &compressed);
    ProtobufCBinaryData kept = {compressed.size, arena_allocate(arena, compressed.size, 1)};
    memcpy(kept.data, compressed.bytes, kept.len);
    buffer_fini(&compressed);
    return kept;
}

static void keep_masked(struct source_file *file, const struct buffer *text)
{
    struct buffer masked = {0};
    literals_mask(buffer_text(text), &masked);
    buffer_truncate(&masked, MIN(masked.size, MAX_SOURCE_SIZE));
    file->source.text = keep_compressed(&masked, &file->arena);
    file->source.fingerprint = (ProtobufCBinaryData){
        SOURCE_FINGERPRINT_SIZE, arena_allocate(&file->arena, SOURCE_FINGERPRINT_SIZE, 1)};
    crypto_generichash(file->source.fingerprint.data, SOURCE_FINGERPRINT_SIZE, masked.bytes,
                       masked.size, NULL, 0);
    for (const char *at = buffer_text(&masked); at; at = strchr(at + (*at != 0), '\n'))
        array_push(&file->lines, LINE_UNSEEN);
    array_push(&file->lines, LINE_UNSEEN); // for a first line that is empty
    buffer_fini(&masked);
}

struct source_file *sources_add(struct sources *sources, uint64_t version, Wire__Source source,
                                const struct buffer *text, enum source_mode mode)
{
    struct source_file *file = NEW(struct source_file);
    *file = (struct source_file){sources, version, .users = 1, .source = source};
    file->source.path = arena_text(&file->arena, source.path);
    file->source.commit = arena_text(&file->arena, source.commit);
    if (mode == SOURCE_WHOLE)
        file->source.text = keep_compressed(text, &file->arena);
    else
        keep_masked(file, text);
    sources->size += file->source.text.len;
    map_put_pointer(&sources->files, version, file);
    return file;
}

void source_file_announce(const struct source_file *file, uint32_t pid,
                          struct attachments *attachments)
{
    struct arena arena = {0};
    Wire__Source source = file->source;
    source.pid = pid;
    if (source.fingerprint.len)
        source.text = keep_compressed(&(struct buffer){0}, &arena);
    attachments_add_source(attachments, &source);
    arena_fini(&arena);
}

static void note_news(struct source_file *file)
{
    if (file->has_news)
        return;
    file->has_news = true;
    file->users++;
    array_push(&file->sources->with_news, file);
}

void source_file_want_lines(struct source_file *file, uint32_t first, uint32_t last)
{
    for (size_t line = MAX(first, 1); line <= MIN(last, file->lines.count); line++) {
        if (file->lines.items[line - 1] != LINE_UNSEEN)
            continue;
        file->lines.items[line - 1] = LINE_NEW;
        note_news(file);
    }
}

void sources_renew(struct sources *sources)
{
    while (sources->unused.count)
        forget_longest_unused(sources);
    for (size_t i = 0; i < sources->files.capacity; i++) {
        if (!sources->files.entries[i].value)
            continue;
        struct source_file *file = map_get_pointer(&sources->files, sources->files.entries[i].key);
        array_each(state, &file->lines)
            *state = *state == LINE_SENT ? LINE_NEW : *state;
        note_news(file);
    }
}

// The other lines are there, and empty.
static void send_new_lines(struct source_file *file, struct attachments *attachments)
{
    struct buffer whole = {0}, excerpt = {0};
    Wire__Source source = file->source;
    const char *line =
        expand_bytes(source.text.data, source.text.len, &whole) ? buffer_text(&whole) : "";
    for (uint8_t *state = file->lines.items; *line; state++) {
        size_t length = strcspn(line, "\n");
        if (*state == LINE_NEW) {
            buffer_append(&excerpt, line, length);
            *state = LINE_SENT;
        }
        buffer_append_text(&excerpt, line[length] ? "\n" : "");
        line += length + (line[length] != 0);
    }
    struct arena arena = {0};
    source.text = keep_compressed(&excerpt, &arena);
    attachments_add_source(attachments, &source);
    arena_fini(&arena);
    buffer_fini(&whole);
    buffer_fini(&excerpt);
}

void sources_send_news(struct sources *sources, size_t may_wait, struct attachments *attachments)
{
    while (sources->with_news.count > may_wait &&
           attachments_has_room_for_sources(attachments, 1)) {
        struct source_file *file = sources->with_news.items[--sources->with_news.count];
        if (file->source.fingerprint.len)
            send_new_lines(file, attachments);
        else
            attachments_add_source(attachments, &file->source);
        file->has_news = false;
        source_file_release(file);
    }
}
