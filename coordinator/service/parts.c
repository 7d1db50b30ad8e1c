#include "service/parts.h"

#include "common/file.h"
#include "common/log.h"
#include "push/cursor.h"
#include "query/catalog.h"
#include "query/cut.h"
#include "store/compactor.h"

#include <inttypes.h>
#include <sodium.h>
#include <time.h>
#include <unistd.h>

#define SCRATCH_FOLDER "upload.part"
#define LEAVES_IN_A_PART 8
#define MAX_PART_NS HOUR
#define MAX_WAIT_NS (15 * MINUTE) // for a part to fill
#define LOOK_INTERVAL_NS (30 * SECOND)

struct part {
    struct leaf_range leaves;
    int count;
    struct time_range time;
    struct time_range first; // the time of its first leaf
};

static struct part find_part(const struct profile *store, struct leaf_range within)
{
    struct part part = {0};
    struct time_range time;
    for (int64_t id = within.first - 1; part.count < LEAVES_IN_A_PART &&
                                        (id = catalog_next_leaf(store, id, &time)) &&
                                        id <= within.last;) {
        if (!part.count)
            part = (struct part){.leaves.first = id, .time = time, .first = time};
        else if (llabs(time.start_ns - part.first.start_ns) > MAX_PART_NS)
            break;
        part.leaves.last = id;
        part.count++;
        time_range_include(&part.time, time);
    }
    return part;
}

// It goes by the first leaf alone, so that a second try replaces the first even if it has more.
static void name_part(const struct part *part, const struct run *run, struct buffer *name)
{
    time_t start = (run->started_real_ns + part->first.start_ns) / SECOND;
    char moment[32];
    strftime(moment, sizeof moment, "%Y-%m-%d/%H%M%S", gmtime_r(&start, &(struct tm){0}));
    buffer_format(name, "%s-%" PRId64 "/" RECORDING_FILE, moment, part->leaves.first);
}

static void remove_scratch(const char *folder)
{
    recording_remove(folder);
    rmdir(folder);
}

static bool is_cancelled(void *context, int64_t spans)
{
    (void)spans;
    return ((struct upload_progress *)context)->is_cancelled;
}

static bool write_recording(struct profile *profile, struct time_range time, const char *folder,
                            struct error *error)
{
    struct run run = cut_describe_run(profile, time);
    randombytes_buf(&run.id, sizeof run.id);
    struct recording *recording;
    bool is_written = recording_open_for_writing(folder, &recording, &run, error) &&
                      cut_write(profile, time, recording, error);
    struct compactor *compactor = is_written ? compactor_create(recording) : NULL;
    _Atomic int64_t segments = 0;
    int64_t length_ns = time.end_ns - time.start_ns;
    is_written = is_written && compactor_finish_run(compactor, length_ns, &segments, error) &&
                 recording_finish(recording, length_ns, error);
    compactor_destroy(compactor);
    recording_close(recording);
    return is_written;
}

// Leaves that have no samples make no part.
static bool send_part(struct upload *upload, const struct part *part, struct error *error)
{
    char folder[PATH_MAX], path[PATH_MAX];
    if (!path_join(upload->folder, SCRATCH_FOLDER, folder, error) ||
        !path_join(folder, RECORDING_FILE, path, error))
        return false;
    struct selection selection = SELECT_EVERYTHING;
    selection.only_leaves = part->leaves;
    selection.from_ns = part->time.start_ns;
    struct profile profile;
    struct buffer name = {0};
    bool is_sent = profile_open(&profile, upload->folder, selection, error);
    profile.progress = (struct progress){upload->progress, is_cancelled, .ends_sums = true};
    struct time_range time = is_sent ? cut_find_time(&profile) : (struct time_range){0};
    is_sent = is_sent && profile_check(&profile, error);
    if (is_sent && time.end_ns > time.start_ns) {
        name_part(part, &profile.run, &name);
        remove_scratch(folder);
        is_sent = write_recording(&profile, time, folder, error) &&
                  (find_part(&profile, part->leaves).count == part->count ||
                   FAIL(error, "samples expired while they were read")) &&
                  !upload->progress->is_cancelled &&
                  upload_file(upload, path, buffer_text(&name), error);
        remove_scratch(folder);
    }
    buffer_fini(&name);
    profile_fini(&profile);
    return upload->progress->is_cancelled ? FAIL(error, "it was interrupted") : is_sent;
}

// Those that are full, or have waited too long by `now_ns`.
static bool send_parts(struct upload *upload, int64_t now_ns, _Atomic int64_t *oldest_end_ns,
                       struct error *error)
{
    struct cursor_file file = {upload->folder, "upload.cursor", upload->run_id};
    struct cursor cursor;
    if (!cursor_read(file, &cursor, error))
        log_line("%s; all that is kept is uploaded again", error->text);
    struct profile store;
    bool is_sent = profile_open(&store, upload->folder, SELECT_EVERYTHING, error);
    while (is_sent) {
        struct part part = find_part(&store, (struct leaf_range){cursor.window, INT64_MAX});
        *oldest_end_ns = part.first.end_ns;
        if (!part.count ||
            (part.count < LEAVES_IN_A_PART && part.first.end_ns > now_ns - MAX_WAIT_NS))
            break;
        cursor.window = part.leaves.last + 1;
        is_sent = send_part(upload, &part, error) && cursor_write(file, cursor, error);
    }
    is_sent = is_sent && profile_check(&store, error);
    profile_fini(&store);
    return is_sent;
}

bool upload_stopped(struct upload *upload, const struct run *run, struct error *error)
{
    _Atomic int64_t oldest_end_ns;
    return run->is_continuous ? send_parts(upload, INT64_MAX, &oldest_end_ns, error)
                              : upload_run(upload, error);
}

// An outage takes one line, and not one for each try.
static void work(uv_work_t *request)
{
    struct part_watch *watch = request->data;
    struct error error;
    bool is_sent = send_parts(&watch->upload, watch->now_ns, &watch->oldest_end_ns, &error);
    if (is_sent && watch->is_failing)
        log_line("uploads go on");
    else if (!is_sent && !watch->is_failing && !watch->progress.is_cancelled)
        log_line("cannot upload: %s; samples wait for as long as their detail is kept", error.text);
    watch->is_failing = !is_sent;
    buffer_fini(&watch->upload.location);
}

static void on_worked(uv_work_t *request, int status)
{
    (void)status;
    ((struct part_watch *)request->data)->is_busy = false;
}

void part_watch_run(struct part_watch *watch, int64_t now_ns)
{
    if (!watch->upload.url || watch->is_busy || now_ns < watch->next_ns)
        return;
    watch->is_busy = true;
    watch->now_ns = now_ns;
    watch->next_ns = now_ns + LOOK_INTERVAL_NS;
    watch->upload.progress = &watch->progress;
    watch->work.data = watch;
    uv_queue_work(watch->loop, &watch->work, work, on_worked);
}

bool part_watch_halt(struct part_watch *watch)
{
    watch->next_ns = INT64_MAX;
    watch->progress.is_cancelled = true;
    return !watch->is_busy;
}
