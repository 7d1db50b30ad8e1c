#include "service/results.h"

#include "common/file.h"
#include "common/text.h"
#include "export/export.h"
#include "recording/seal.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#define CHUNK_SIZE MIB
#define SEALS_PER_COMMIT 64
// A stored byte mostly becomes some hundreds in JSON, and a browser opens some hundreds of
// megabytes.
#define FULL_TIMELINE_BYTES (1 * MIB)
#define TIMELINE_SIZE (256 * MIB)
#define TRIAL_SIZE (32 * MIB)
#define MAX_TRIALS 4

struct timeline {
    struct results *results;
    FILE *stream;
    int trials;
    int64_t excess; // how many times too large this trial would be; 0 if it will do
};

static bool watch_timeline(void *context, const struct segment_row *segment)
{
    struct timeline *timeline = context;
    int64_t total = timeline->results->total, done = timeline->results->done + segment->batch_bytes;
    timeline->results->done = done;
    double size = (double)ftello(timeline->stream),
           whole = size * (double)total / (double)MAX(done, 1);
    if (size > TRIAL_SIZE && whole > 2 * TIMELINE_SIZE && timeline->trials < MAX_TRIALS)
        timeline->excess = llround(whole / TIMELINE_SIZE);
    return !timeline->excess;
}

static bool write_timeline(struct results *results, struct profile *profile, const char *path,
                           struct export_options *options, struct error *error)
{
    struct timeline timeline = {results, .excess = 1};
    int64_t thinning = results->total / (int64_t)FULL_TIMELINE_BYTES + 1;
    profile->pace = (struct pace){&timeline, watch_timeline};
    bool is_written = false;
    for (struct output output; timeline.excess && output_open(path, &output, error);) {
        thinning = MIN(thinning * timeline.excess, HOUR / profile->run.nominal_period_ns);
        options->resolution_ns = thinning > 1 ? thinning * profile->run.nominal_period_ns : 0;
        timeline = (struct timeline){results, output.stream, .trials = timeline.trials + 1};
        results->done = 0;
        bool is_whole = export_chrome(profile, options, output.stream, error) && !timeline.excess;
        is_written = output_close(&output, is_whole, error);
    }
    profile->pace = (struct pace){0};
    return is_written;
}

static bool write_files(struct results *results, struct profile *profile, struct error *error)
{
    const char *folder = recording_folder(profile->recording);
    struct export_options options = {0};
    char path[PATH_MAX];
    if (!path_join(folder, TIMELINE_FILE, path, error) ||
        !write_timeline(results, profile, path, &options, error))
        return false;

    cJSON *summary = results->summary = summary_create(profile);
    cJSON_AddNumberToObject(summary, "stop_seconds", seconds_from_ns(results->drain_ns));
    text_make_valid(path);
    cJSON_AddStringToObject(summary, "timeline", path);
    if (options.resolution_ns)
        cJSON_AddNumberToObject(summary, "timeline_resolution_seconds",
                                seconds_from_ns(options.resolution_ns));
    return path_join(folder, SUMMARY_FILE, path, error) && json_write(summary, path, error);
}

static void begin_step(struct results *results, int step, int64_t total)
{
    results->done = 0;
    results->total = total;
    results->step = step;
}

static bool finish_recording(struct results *results, struct recording *recording,
                             struct error *error)
{
    struct run run;
    recording_read_run(recording, &run);
    recording_close_all_segments(recording);
    if (run.settings.keep_ns)
        recording_forget(recording, run.settings.keep_ns, results->length_ns);
    begin_step(results, STEP_SEALS, seal_count_waiting(recording));
    for (struct seal *seal; (seal = seal_begin(recording));) {
        seal_compute(seal);
        seal_finish(seal, recording);
        // A transaction is held in memory.
        if (++results->done % SEALS_PER_COMMIT == 0 &&
            recording_commit(recording, results->length_ns, error) == COMMIT_FAILED)
            return false;
    }
    return recording_finish(recording, results->length_ns, error);
}

bool results_write(struct results *results, struct recording *recording, struct error *error)
{
    if (!finish_recording(results, recording, error))
        return FAIL(error,
                    "%s; the samples are safe; put that right, and resume the run to stop it",
                    error->text);
    begin_step(results, STEP_TIMELINE, recording_batch_bytes(recording));
    struct profile profile;
    bool written = profile_init(&profile, recording, SELECT_EVERYTHING, error) &&
                   write_files(results, &profile, error);
    profile_fini(&profile);
    return written ||
           FAIL(error, "%s; the samples are safe, and 'profctl export' reads them", error->text);
}

void results_describe_progress(const struct results *results, struct error *line)
{
    int64_t done = results->done, total = results->total;
    int percent = (int)(10 * MIN(done, total) / MAX(total, 1)) * 10;
    if (results->step == STEP_RAY)
        error_format(line, "the samples are stored; reading Ray's events");
    else
        error_format(line, "the samples are stored; %s: %d%%",
                     results->step == STEP_SEALS ? "summing them" : "writing the timeline",
                     percent);
}

bool results_exist(const struct recording *recording)
{
    char path[PATH_MAX];
    struct error error;
    return path_join(recording_folder(recording), SUMMARY_FILE, path, &error) &&
           access(path, F_OK) == 0;
}

bool results_read(const struct recording *recording, const char *file, uint64_t offset,
                  struct buffer *chunk, struct error *error)
{
    static const char *const files[] = RESULT_FILES;
    size_t i = 0;
    while (i < COUNT_OF(files) && !text_equal(file, files[i]))
        i++;
    char path[PATH_MAX];
    if (i == COUNT_OF(files))
        return FAIL(error, "a run has no file '%.100s'", file);
    if (!path_join(recording_folder(recording), file, path, error))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size =
        fd < 0 ? -1 : pread(fd, buffer_extend(chunk, CHUNK_SIZE), CHUNK_SIZE, (off_t)offset);
    if (size < 0)
        error_format(error, "cannot read %s: %m", path);
    if (fd >= 0)
        close(fd);
    buffer_truncate(chunk, MAX(size, 0));
    return size >= 0;
}
