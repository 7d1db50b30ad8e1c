#include "service/results.h"

#include "common/file.h"
#include "common/text.h"
#include "export/export.h"

#include <fcntl.h>
#include <unistd.h>

#define CHUNK_SIZE MIB
// A stored byte becomes some hundreds in JSON, and a browser opens some hundreds of megabytes.
#define FULL_TIMELINE_BYTES (1 * MIB)

static bool write_files(struct profile *profile, cJSON **summary, struct error *error)
{
    const char *folder = recording_folder(profile->recording);
    int64_t thinning = recording_batch_bytes(profile->recording) / (int64_t)FULL_TIMELINE_BYTES + 1;
    struct export_options options = {
        .resolution_ns = thinning > 1 ? thinning * profile->run.nominal_period_ns : 0};
    char path[PATH_MAX];
    if (!path_join(folder, TIMELINE_FILE, path, error) ||
        !export_to_file(export_chrome, profile, &options, path, error))
        return false;

    *summary = summary_create(profile);
    text_make_valid(path);
    cJSON_AddStringToObject(*summary, "timeline", path);
    if (options.resolution_ns)
        cJSON_AddNumberToObject(*summary, "timeline_resolution_seconds",
                                seconds_from_ns(options.resolution_ns));
    return path_join(folder, SUMMARY_FILE, path, error) && json_write(*summary, path, error);
}

bool results_write(struct recording *recording, int64_t length_ns, cJSON **summary,
                   struct error *error)
{
    if (!recording_finish(recording, length_ns, error))
        return false;
    struct profile profile;
    bool written = profile_init(&profile, recording, SELECT_EVERYTHING, error) &&
                   write_files(&profile, summary, error);
    profile_fini(&profile);
    return written ||
           FAIL(error, "%s; the samples are safe, and 'profctl export' reads them", error->text);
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
