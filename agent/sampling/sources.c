#include "sampling/sources.h"

#include "common/file.h"
#include "common/text.h"
#include "model/sample.h"
#include "source/git.h"
#include "wire/message.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".py"
#define FILES_PER_TICK 8
#define BYTES_PER_TICK (64 * KIB) // about a millisecond of masking
#define MAX_FILES 10000           // of a process, which then starts afresh
#define MAX_RANGES 100000         // the same
#define MAX_ENVIRONMENT MIB
#define START_SLACK_NS (50 * MILLISECOND) // a process's start is known to a scheduler tick

struct capturer {
    struct sources *sources;
    const struct program *program;
    struct attachments *attachments;
    const struct clock *clock;
    enum source_mode mode;
    struct as_target as_target;
    size_t bytes_read;
    char folders[2][PATH_MAX]; // the process's current one, and the one that it started in
};

struct found_file {
    char path[2 * PATH_MAX];
    int fd;
    struct stat status;
    struct buffer text;
};

void source_queue_fini(struct source_queue *queue)
{
    array_each(each, &queue->queued) {
        evidence_fini(&each->evidence);
        free(each->text);
        source_file_release(each->file);
    }
    array_fini(&queue->queued);
    intern_fini(&queue->paths);
    intern_fini(&queue->ranges);
}

void source_queue_add_text(struct source_queue *queue, const char *name, const char *text)
{
    if (intern_count(&queue->paths) < MAX_FILES &&
        intern_add_text(&queue->paths, name) == queue->queued.count)
        array_push(&queue->queued, (struct queued_path){.text = text_duplicate(text)});
}

void source_queue_add(struct source_queue *queue, const struct code *code, uint32_t line)
{
    uint32_t known;
    if (!(text_ends_with(code->file, SUFFIX) ||
          intern_find(&queue->paths, code->file, strlen(code->file), &known)) ||
        intern_count(&queue->paths) == MAX_FILES || intern_count(&queue->ranges) == MAX_RANGES)
        return;
    struct line_range range = {intern_add_text(&queue->paths, code->file), line, line};
    if (range.path == queue->queued.count) {
        array_extend_to(&queue->queued, range.path);
        if (*code->file != '/')
            evidence_init(&array_last(&queue->queued)->evidence, queue->python, code);
    }
    if (code->is_function) {
        range.first = range.last = code->first_line;
        for (size_t i = 0; i < code->unit_count; i++)
            range.last = MAX(range.last, code->lines[i]);
    }
    intern_add(&queue->ranges, &range, sizeof range);
}

static bool read_text(struct found_file *file)
{
    return file->text.size || (file_read_all(file->fd, MAX_SOURCE_SIZE, &file->text) &&
                               file->text.size && !memchr(file->text.bytes, 0, file->text.size));
}

static void close_file(struct found_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
    buffer_fini(&file->text);
}

// Close it either way.
static bool open_file(struct capturer *capturer, const char *folder, const char *name,
                      struct found_file *file)
{
    snprintf(file->path, sizeof file->path, "%s%s%s", folder, *folder ? "/" : "", name);
    file->fd = open_as_target(&capturer->as_target, file->path, SUFFIX);
    return file->fd >= 0 && fstat(file->fd, &file->status) == 0 &&
           file->status.st_size <= (off_t)MAX_SOURCE_SIZE;
}

// Of two different files that both fit, neither is known to be the one.
static bool find_relative(struct capturer *capturer, const char *name,
                          const struct evidence *evidence, struct found_file *file)
{
    bool is_found = false;
    for (size_t i = 0; i < COUNT_OF(capturer->folders) && *capturer->folders[i]; i++) {
        struct found_file candidate = {.fd = -1};
        bool fits = open_file(capturer, capturer->folders[i], name, &candidate) &&
                    read_text(&candidate) && evidence_fits(evidence, buffer_text(&candidate.text));
        if (fits && !is_found) {
            *file = candidate;
            is_found = true;
            continue;
        }
        is_found &= !fits || text_equal(buffer_text(&candidate.text), buffer_text(&file->text));
        close_file(&candidate);
    }
    return is_found;
}

static struct source_file *register_file(struct capturer *capturer, const char *name,
                                         struct found_file *found)
{
    struct sources *sources = capturer->sources;
    const struct stat *status = &found->status;
    int64_t changed_ns =
        status->st_mtim.tv_sec % (MAX_TIME_NS / SECOND) * SECOND + status->st_mtim.tv_nsec;
    int64_t started_ns = capturer->program->started_ns + clock_real_offset_ns(capturer->clock);
    Wire__Source source = WIRE__SOURCE__INIT;
    source.path = (char *)name;
    source.pid = capturer->program->pid;
    source.has_changed = changed_ns > started_ns + START_SLACK_NS;

    uint64_t facts[] = {status->st_ino, status->st_size, changed_ns, source.has_changed};
    uint64_t key = hash_bytes(0, name, strlen(name)),
             version = hash_bytes(key, facts, sizeof facts) | 1;
    source.is_exception = sources_is_exception(sources, key, version);

    // An earlier agent may have had another version, which is likely only of the user's own files.
    bool is_whole = capturer->mode == SOURCE_WHOLE;
    struct source_file *file = sources_use(sources, version);
    if (file && (source.is_exception || (!is_whole && !strstr(name, "/lib/python"))))
        source_file_announce(file, source.pid, capturer->attachments);
    if (file || !read_text(found))
        return file;

    struct commit commit =
        *found->path ? git_find_commit(&capturer->as_target, found->path) : (struct commit){0};
    source.commit = commit.text;
    capturer->bytes_read += found->text.size;
    file = sources_add(sources, version, source, &found->text, capturer->mode);
    if (is_whole)
        source_file_announce(file, source.pid, capturer->attachments);
    return file;
}

static void capture(struct capturer *capturer, const char *name, struct queued_path *queued)
{
    struct found_file found = {.fd = -1};
    if (queued->text) {
        buffer_append_text(&found.text, queued->text);
        found.status.st_ino = hash_bytes(0, found.text.bytes, found.text.size);
    }
    if (queued->text || (*name == '/' ? open_file(capturer, "", name, &found)
                                      : find_relative(capturer, name, &queued->evidence, &found)))
        queued->file = register_file(capturer, name, &found);
    close_file(&found);
}

static void find_first_folder(pid_t pid, char folder[PATH_MAX])
{
    struct buffer all = {0};
    const char *first =
        procfs_read(pid, "environ", MAX_ENVIRONMENT, &all) ? buffer_text(&all) : NULL;
    for (const char *entry = first; entry && entry < first + all.size; entry += strlen(entry) + 1)
        if (text_starts_with(entry, "PWD=/"))
            snprintf(folder, PATH_MAX, "%s", entry + strlen("PWD="));
    buffer_fini(&all);
}

static void capture_some(struct capturer *capturer, struct source_queue *queue)
{
    pid_t pid = capturer->program->pid;
    uint32_t first = queue->paths_done;
    queue->paths_done = MIN(queue->queued.count, first + FILES_PER_TICK);
    if (sources_is_full(capturer->sources)) {
        attachments_notice(capturer->attachments,
                           "leaves some source out, while its processes use 32 MiB of it");
        return;
    }
    if (!procfs_link(pid, "cwd", capturer->folders[0], PATH_MAX))
        return;
    find_first_folder(pid, capturer->folders[1]);
    bool has_entered = as_target_enter(&capturer->as_target, pid);
    if (!has_entered && errno == EPERM)
        attachments_notice(capturer->attachments,
                           "captures no source of other users' processes; run the "
                           "agent as the job's user or as root");
    for (uint32_t id = first; has_entered && id < queue->paths_done; id++) {
        capture(capturer, intern_key(&queue->paths, id), &queue->queued.items[id]);
        if (capturer->bytes_read >= BYTES_PER_TICK)
            queue->paths_done = id + 1;
    }
    as_target_leave(&capturer->as_target);
}

// A worker that lives for months may be sent code without end.
static void start_afresh_if_full(struct source_queue *queue)
{
    if (queue->paths_done == MAX_FILES) {
        source_queue_fini(queue);
        *queue = (struct source_queue){.python = queue->python};
    } else if (queue->ranges_done == MAX_RANGES) {
        intern_fini(&queue->ranges);
        queue->ranges_done = 0;
    }
}

void sources_capture(struct sources *sources, struct source_queue *queue,
                     const struct program *program, const struct clock *clock,
                     enum source_mode mode, struct attachments *attachments)
{
    if (queue->paths_done < queue->queued.count &&
        attachments_has_room_for_sources(attachments, FILES_PER_TICK)) {
        int64_t start_ns = clock_cpu_ns(clock);
        capture_some(&(struct capturer){sources, program, .attachments = attachments,
                                        .clock = clock, .mode = mode},
                     queue);
        sources->cpu_ns += clock_cpu_ns(clock) - start_ns;
    }
    for (; queue->ranges_done < intern_count(&queue->ranges); queue->ranges_done++) {
        struct line_range range;
        memcpy(&range, intern_key(&queue->ranges, queue->ranges_done), sizeof range);
        if (range.path >= queue->paths_done)
            return;
        if (queue->queued.items[range.path].file)
            source_file_want_lines(queue->queued.items[range.path].file, range.first, range.last);
    }
    start_afresh_if_full(queue);
}
