#include "ctl/new_run.h"

#include "common/file.h"
#include "common/log.h"
#include "export/summary.h"
#include "service/results.h"

#include <sodium.h>
#include <unistd.h>

int new_run_write(struct run *run, const struct run_flags *flags, run_filler *fill, void *context)
{
    char name[PATH_MAX], path[PATH_MAX];
    const char *folder = run_flags_folder(flags, name);
    struct error error;
    if (!path_join(folder, RECORDING_FILE, path, &error) ||
        (access(path, F_OK) == 0 &&
         !FAIL(&error, "%s holds a run already; choose another --out", folder)))
        return log_failure(&error, EXIT_FAILED);

    struct recording *recording;
    struct results results = {
        .exports = flags->exports, .splits = flags->split, .upload_url = flags->upload};
    randombytes_buf(&run->id, sizeof run->id);
    run->settings.keep_ns = 0;
    struct arena names = {0};

    bool is_open = recording_open_for_writing(folder, &recording, run, &error);
    files_remove_if_interrupted(is_open ? recording_list_files(folder, &names) : NULL);
    bool is_filled = is_open && fill(recording, run, context, &error);
    results.length_ns = run->length_ns;
    files_remove_if_interrupted(NULL);
    struct compactor *compactor = is_filled ? compactor_create(recording) : NULL;
    int status = is_filled && results_write(&results, recording, compactor, &error)
                     ? summary_conclude(results.summary)
                     : log_failure(&error, EXIT_FAILED);
    if (status != EXIT_FAILED)
        puts(json_text(results.summary, "timeline"));
    compactor_destroy(compactor);
    recording_close(recording);
    results_fini(&results);
    if (is_open && !is_filled)
        recording_remove(folder);
    arena_fini(&names);
    return status;
}
