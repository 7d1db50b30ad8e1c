#include "service/results.h"

#include "common/file.h"
#include "common/text.h"
#include "export/export.h"
#include "query/catalog.h"
#include "service/parts.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_SIZE MIB

static void begin_step(struct results *results, int step, int64_t total)
{
    results->done = 0;
    results->total = total;
    results->step = step;
}

static bool note_progress(void *context, int64_t spans)
{
    ((struct results *)context)->done += spans;
    return false;
}

static void add_file(struct results *results, const char *folder, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s%s", folder, *folder ? "/" : "", name);
    array_push(&results->files, arena_text(&results->names, path));
}

static bool write_file(struct results *results, struct profile *profile, int format,
                       const char *name, struct export_options *options, struct error *error)
{
    char path[PATH_MAX];
    add_file(results, "", name);
    return path_join(catalog_folder(profile), name, path, error) &&
           export_to_file(format, profile, options, path, error);
}

static bool write_export(struct results *results, struct profile *profile, int format,
                         struct error *error)
{
    struct export_options options = {0};
    char path[PATH_MAX];
    if (!results->splits) {
        snprintf(path, sizeof path, EXPORT_STEM "%s", formats[format].suffixes[0]);
        return format == FORMAT_PERFETTO || format == FORMAT_HTML ||
               write_file(results, profile, format, path, &options, error);
    }
    text_list names = {0};
    bool is_written =
        path_join(catalog_folder(profile), PROCESSES_FOLDER, path, error) &&
        export_by_process(format, profile, &options, path, &results->names, &names, error);
    array_each(name, &names)
        add_file(results, PROCESSES_FOLDER, *name);
    array_fini(&names);
    return is_written;
}

static void add_path(cJSON *summary, const char *field, const char *name)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/%s", json_text(summary, "path"), name);
    cJSON_AddStringToObject(summary, field, buffer_text(&path));
    buffer_fini(&path);
}

void compress_summary(const cJSON *summary, struct buffer *compressed)
{
    char *text = cJSON_PrintUnformatted(summary);
    compress_bytes(text, strlen(text), compressed);
    free(text);
}

static void make_summary(struct results *results, struct profile *profile)
{
    cJSON_Delete(results->summary);
    cJSON *summary = results->summary = summary_create(profile, true);
    cJSON_AddNumberToObject(summary, "stop_seconds", seconds_from_ns(results->drain_ns));
    add_path(summary, "timeline", TIMELINE_FILE);
    add_path(summary, "report", REPORT_FILE);
}

static void offer_findings(struct results *results)
{
    cJSON *summary = results->summary, *part = cJSON_CreateObject();
    cJSON_AddItemReferenceToObject(part, "findings", cJSON_GetObjectItem(summary, "findings"));
    cJSON_AddStringToObject(part, "report", json_text(summary, "report"));
    compress_summary(part, &results->findings);
    cJSON_Delete(part);
    results->has_new_findings = true;
}

static bool write_summary(struct results *results, const struct profile *profile,
                          int64_t resolution_ns, struct error *error)
{
    cJSON *summary = results->summary;
    if (resolution_ns)
        cJSON_AddNumberToObject(summary, "timeline_resolution_seconds",
                                seconds_from_ns(resolution_ns));
    char path[PATH_MAX];
    add_file(results, "", SUMMARY_FILE);
    return path_join(catalog_folder(profile), SUMMARY_FILE, path, error) &&
           json_write(summary, path, error);
}

// The summary comes last, since it tells a later coordinator that nothing is left to do.
static bool write_files(struct results *results, struct profile *profile, struct error *error)
{
    struct export_options timeline = {0};
    begin_step(results, STEP_FINDINGS, 0);
    make_summary(results, profile);
    offer_findings(results);
    struct damage known = catalog_damage(profile);
    int64_t spans = profile_count_spans(profile);
    profile->progress = (struct progress){results, .should_end = note_progress};
    add_file(results, "", RECORDING_FILE);
    begin_step(results, STEP_TIMELINE, spans);
    if (!write_file(results, profile, FORMAT_PERFETTO, TIMELINE_FILE, &timeline, error))
        return false;
    // The timeline reads parts of the recording that the findings did not.
    struct damage damage = catalog_damage(profile);
    if (damage.parts != known.parts || damage.is_in_the_file != known.is_in_the_file)
        make_summary(results, profile);
    begin_step(results, STEP_REPORT, spans);
    struct export_options page = {.findings = json_field(results->summary, "findings")};
    if (!write_file(results, profile, FORMAT_HTML, REPORT_FILE, &page, error))
        return false;
    begin_step(results, STEP_EXPORTS, spans * __builtin_popcount(results->exports));
    for (int format = 0; format_names[format]; format++)
        if (results->exports >> format & 1 && !write_export(results, profile, format, error))
            return false;
    return write_summary(results, profile, timeline.resolution_ns, error);
}

void results_fini(struct results *results)
{
    cJSON_Delete(results->summary);
    buffer_fini(&results->findings);
    array_fini(&results->files);
    arena_fini(&results->names);
}

static void upload(struct results *results, const struct profile *profile)
{
    struct upload upload = {catalog_folder(profile), results->upload_url, profile->run.id,
                            .progress = &results->upload};
    struct error error;
    results->step = STEP_UPLOAD;
    if (upload_stopped(&upload, &profile->run, &error))
        cJSON_AddStringToObject(results->summary, "uploaded", buffer_text(&upload.location));
    else
        cJSON_AddStringToObject(results->summary, "upload_error", error.text);
    buffer_fini(&upload.location);
}

bool results_write(struct results *results, struct recording *recording,
                   struct compactor *compactor, struct error *error)
{
    begin_step(results, STEP_WINDOWS, recording_count_waiting_segments(recording));
    if (!compactor_finish_run(compactor, results->length_ns, &results->done, error) ||
        !recording_finish(recording, results->length_ns, error))
        return FAIL(error,
                    "%s; the samples are safe; put that right, and resume the run to stop it",
                    error->text);
    struct profile profile;
    bool written = profile_init(&profile, recording, SELECT_EVERYTHING, error) &&
                   write_files(results, &profile, error);
    if (written && results->upload_url)
        upload(results, &profile);
    profile_fini(&profile);
    return written ||
           FAIL(error, "%s; the samples are safe, and 'profctl export' reads them", error->text);
}

const struct buffer *results_take_findings(struct results *results)
{
    return atomic_exchange(&results->has_new_findings, false) ? &results->findings : NULL;
}

void results_describe_progress(const struct results *results, struct error *line)
{
    static const char *const steps[] = {[STEP_WINDOWS] = "summing them", "making the findings",
                                        "writing the timeline",          "writing the report",
                                        "writing the exports",           "uploading them"};
    bool is_uploading = results->step == STEP_UPLOAD;
    int64_t done = is_uploading ? results->upload.done_bytes : results->done;
    int64_t total = is_uploading ? results->upload.total_bytes : results->total;
    int percent = (int)(10 * MIN(done, total) / MAX(total, 1)) * 10;
    if (results->step == STEP_RAY)
        error_format(line, "the samples are stored; reading Ray's events");
    else if (results->step == STEP_FINDINGS)
        error_format(line, "the samples are stored; %s", steps[STEP_FINDINGS]);
    else
        error_format(line, "the samples are stored; %s: %d%%", steps[results->step], percent);
}

bool results_exist(const struct recording *recording)
{
    char path[PATH_MAX];
    struct error error;
    return path_join(recording_folder(recording), SUMMARY_FILE, path, &error) &&
           access(path, F_OK) == 0;
}

bool results_read(const struct results *results, const struct recording *recording,
                  const char *file, uint64_t offset, struct buffer *chunk, struct error *error)
{
    size_t i = 0;
    while (i < results->files.count && !text_equal(file, results->files.items[i]))
        i++;
    char path[PATH_MAX];
    if (i == results->files.count)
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
