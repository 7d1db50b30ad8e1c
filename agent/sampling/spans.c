#include "sampling/spans.h"

#include "common/redact.h"
#include "os/tids.h"
#include "sampling/target.h"

#include <sys/stat.h>
#include <unistd.h>

#define MAX_FILES_SEARCHED 4096
#define QUIET_INTERVAL_NS (50 * MILLISECOND) // in which a lane cannot fill

struct holder {
    struct program *program;
    pid_t inner_pid;
};

struct span_source {
    struct spans *spans;
    ino_t inode;
    struct span_file file;
    ARRAY(struct holder) holders;
    int64_t next_drain_ns;

    struct { // of the last span, since the next is mostly from there too
        pid_t pid;
        uint64_t generation;
        uint32_t row;
        const struct program *program;
    } writer;
};

static struct span_source *add_source(struct spans *spans, int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    array_each(known, &spans->sources) {
        if ((*known)->inode == status.st_ino) {
            close(fd);
            return *known;
        }
    }
    struct span_source *source = NEW(struct span_source);
    *source = (struct span_source){spans, status.st_ino, .next_drain_ns = 0};
    span_file_init(&source->file, fd, spans->since_ns);
    array_push(&spans->sources, source);
    return source;
}

void spans_search(struct spans *spans, struct program *program)
{
    int fd =
        program->span_source ? -1 : procfs_reopen(program->pid, SPAN_FILE_PATH, MAX_FILES_SEARCHED);
    if (fd < 0)
        return;
    program->span_source = add_source(spans, fd);
    array_push(&program->span_source->holders,
               (struct holder){program, tids_inner_id(program->pid)});
}

// A child that we have not met passes for a copy of its parent. From inside a container its id
// means nothing to us, and its spans stay with the parent.
static void find_writer(struct span_source *source, pid_t pid)
{
    struct recorder *recorder = source->spans->recorder;
    const struct holder *holder = source->holders.items;
    array_each(each, &source->holders)
        if (each->inner_pid == pid)
            holder = each;
    struct process_row row = recorder_describe(recorder, holder->program);
    if (holder->inner_pid != pid && holder->inner_pid == holder->program->pid) {
        struct process_stat stat;
        row.pid = pid;
        row.start_ticks = procfs_stat(pid, &stat) ? stat.start_ticks : 0;
        row.role = WIRE__ROLE__PYTHON;
    }
    source->writer.pid = pid;
    source->writer.generation = recorder->generation;
    source->writer.row = dictionary_add_process(&recorder->encoder.dictionary, row);
    source->writer.program = holder->program;
}

// The keys of Dask's details are ours, and some of them end in "key".
static void redact_details(const struct written_span *span, struct buffer *kept)
{
    for (const char *pair = span->details; *pair; pair += *pair != 0) {
        size_t size = strchrnul(pair, LABEL_SEPARATOR) - pair,
               key_size = MIN(strcspn(pair, "=") + 1, size);
        char *value = duplicate(pair + key_size, size - key_size);
        bool is_secret =
            span->kind == WIRE__EVENT_KIND__SPAN && redact_is_secret_name(pair, key_size);
        buffer_append(kept, pair, key_size);
        redact_name(is_secret ? REDACTED : value, kept);
        free(value);
        pair += size;
        buffer_append(kept, pair, *pair != 0);
    }
}

static void take(void *context, const struct written_span *span)
{
    struct span_source *source = context;
    struct recorder *recorder = source->spans->recorder;
    if (span->kind > WIRE__EVENT_KIND__DASK_TRANSFER)
        return;
    if (source->writer.pid != span->pid || source->writer.generation != recorder->generation)
        find_writer(source, span->pid);
    const struct target *target = source->writer.program->target;
    pid_t tid = target ? target_translate_tid(target, span->tid) : 0;
    struct buffer name = {0}, details = {0};
    redact_name(span->name, &name);
    redact_details(span, &details);
    encoder_add_event(&recorder->encoder,
                      &(struct event){source->writer.row, tid ? tid : span->tid, span->kind,
                                      buffer_text(&name), buffer_text(&details), span->start_ns,
                                      span->end_ns, 0});
    buffer_fini(&name);
    buffer_fini(&details);
    recorder->tally.events++;
    source->next_drain_ns = 0;
}

static void drain(struct span_source *source, int64_t now_ns)
{
    source->next_drain_ns = now_ns + QUIET_INTERVAL_NS;
    source->writer.generation = 0; // its program may have changed
    uint64_t lost = span_file_drain(&source->file, now_ns, (struct span_sink){source, take});
    source->spans->recorder->tally.dropped_events +=
        MIN(lost, UINT32_MAX); // the file may say anything
}

void spans_collect(struct spans *spans, int64_t now_ns)
{
    // What does not fit in this batch waits in its lane.
    array_each(source, &spans->sources)
        if (now_ns >= (*source)->next_drain_ns && !recorder_is_batch_large(spans->recorder))
            drain(*source, now_ns);
}

void spans_collect_all(struct spans *spans, int64_t now_ns)
{
    array_each(source, &spans->sources)
        (*source)->next_drain_ns = 0;
    spans_collect(spans, now_ns);
}

void spans_release(struct spans *spans, struct program *program)
{
    struct span_source *source = program->span_source;
    if (!source)
        return;
    drain(source, clock_now_ns(spans->recorder->clock));
    program->span_source = NULL;
    for (size_t i = source->holders.count; i-- > 0;)
        if (source->holders.items[i].program == program)
            array_remove(&source->holders, i);
    if (source->holders.count)
        return;
    for (size_t i = spans->sources.count; i-- > 0;)
        if (spans->sources.items[i] == source)
            array_remove(&spans->sources, i);
    if (!spans->sources.count)
        array_fini(&spans->sources);
    span_file_fini(&source->file);
    array_fini(&source->holders);
    free(source);
}
