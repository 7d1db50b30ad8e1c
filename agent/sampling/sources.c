#include "sampling/sources.h"

#include "common/file.h"
#include "common/text.h"
#include "proto/message.h"
#include "sampling/git.h"
#include "sampling/recorder.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".py"
#define FILES_PER_TICK 8
#define MAX_FILES 10000                   // of a process
#define MAX_SENT_BYTES (32 * MIB)         // by a node, compressed
#define START_SLACK_NS (50 * MILLISECOND) // a process's start is known to a scheduler tick

struct errand {
    struct sources *sources;
    const struct program *program;
    struct recorder *recorder;
    struct guest guest;
    char folder[PATH_MAX]; // the process's current one
};

void source_queue_add(struct source_queue *queue, const char *path)
{
    if (text_ends_with(path, SUFFIX) && intern_count(&queue->paths) < MAX_FILES)
        intern_add_text(&queue->paths, path);
}

static void send_text(struct errand *errand, int fd, const char *path, Wire__Source source)
{
    struct buffer text = {0}, compressed = {0};
    if (file_read_all(fd, MAX_SOURCE_SIZE, &text) && text.size &&
        !memchr(text.bytes, 0, text.size)) {
        struct commit commit = git_find_commit(&errand->guest, path);
        compress_bytes(text.bytes, text.size, &compressed);
        source.text = (ProtobufCBinaryData){compressed.size, compressed.bytes};
        source.commit = commit.text;
        recorder_add_source(errand->recorder, &source);
        errand->sources->sent_bytes += compressed.size;
    }
    buffer_fini(&text);
    buffer_fini(&compressed);
}

static void capture(struct errand *errand, const char *name)
{
    char path[2 * PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%s%s%s", *name == '/' ? "" : errand->folder,
             *name == '/' ? "" : "/", name);
    int fd = guest_open(&errand->guest, path, SUFFIX);
    if (fd < 0 && errno == ENOSYS)
        recorder_notice(errand->recorder, "captures no source, which needs openat2 of Linux 5.6");
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size <= (off_t)MAX_SOURCE_SIZE) {
        Wire__Source source = WIRE__SOURCE__INIT;
        int64_t changed_ns =
            status.st_mtim.tv_sec % (MAX_TIME_NS / SECOND) * SECOND + status.st_mtim.tv_nsec;
        int64_t started_ns = errand->program->started_ns + clock_real_ns() - clock_monotonic_ns();
        source.path = (char *)name;
        source.pid = errand->program->pid;
        source.has_changed = changed_ns > started_ns + START_SLACK_NS;

        uint64_t facts[] = {status.st_ino, status.st_size, changed_ns, source.has_changed};
        uint64_t key = hash_bytes(0, name, strlen(name)),
                 version = hash_bytes(0, facts, sizeof facts) | 1;
        uint64_t first = map_get(&errand->sources->versions, key);
        source.is_exception = first;
        if (!first)
            map_put(&errand->sources->versions, key, version);
        if (first != version)
            send_text(errand, fd, path, source);
    }
    if (fd >= 0)
        close(fd);
}

void sources_capture(struct sources *sources, struct source_queue *queue,
                     const struct program *program, struct recorder *recorder)
{
    uint32_t end = MIN(intern_count(&queue->paths), queue->done + FILES_PER_TICK);
    if (queue->done == end || recorder_is_batch_large(recorder))
        return;
    struct errand errand = {sources, program, .recorder = recorder};
    if (sources->sent_bytes > MAX_SENT_BYTES) {
        recorder_notice(recorder, "captures no more source, having sent 32 MiB");
    } else if (procfs_link(program->pid, "cwd", errand.folder, sizeof errand.folder)) {
        bool has_entered = guest_enter(&errand.guest, program->pid);
        if (!has_entered && errno == EPERM)
            recorder_notice(recorder, "captures no source of other users' processes; run the agent "
                                      "as the job's user or as root");
        for (uint32_t id = queue->done; has_entered && id < end; id++)
            capture(&errand, intern_key(&queue->paths, id));
        guest_leave(&errand.guest);
    }
    queue->done = end;
}
