#include "ctl/commands.h"

#include "common/file.h"
#include "common/log.h"
#include "service/flags.h"
#include "service/results.h"
#include "store/merge.h"

#include <sodium.h>
#include <unistd.h>

struct part {
    const char *folder;
    int64_t real_ns, length_ns;
};

struct merger {
    ARRAY(struct part) parts;
    struct run run; // at first, the earliest part's
    struct arena arena;
};

static bool add_part(struct merger *merger, const char *path, struct error *error)
{
    struct recording *recording;
    struct run run;
    bool is_open = recording_open(path, &recording, &run, error);
    if (is_open) {
        struct part part = {arena_text(&merger->arena, recording_folder(recording)),
                            CLAMP(run.started_real_ns, 0, MAX_TIME_NS), run.length_ns};
        int64_t period_ns = merger->parts.count
                                ? MIN(run.nominal_period_ns, merger->run.nominal_period_ns)
                                : run.nominal_period_ns;
        if (!merger->parts.count || part.real_ns < merger->run.started_real_ns) {
            merger->run = run;
            merger->run.started_real_ns = part.real_ns;
        }
        merger->run.nominal_period_ns = period_ns;
        array_push(&merger->parts, part);
    }
    recording_close(recording);
    return is_open;
}

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct part *)a)->real_ns, ((const struct part *)b)->real_ns);
}

static bool join(struct merger *merger, struct recording *recording, struct results *results,
                 struct error *error)
{
    array_sort(&merger->parts, by_start);
    array_each(part, &merger->parts) {
        int64_t shift_ns = part->real_ns - merger->run.started_real_ns;
        results->length_ns = CLAMP(shift_ns + part->length_ns, results->length_ns, MAX_TIME_NS);
        if (!recording_merge(recording, part->folder, shift_ns, error))
            return false;
    }
    return true;
}

static int write_run(struct merger *merger, const struct run_flags *flags)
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
    randombytes_buf(&merger->run.id, sizeof merger->run.id);
    merger->run.settings.keep_ns = 0;
    const char *const files[] = {path, arena_format(&merger->arena, "%s-journal", path),
                                 arena_format(&merger->arena, "%s-wal", path),
                                 arena_format(&merger->arena, "%s-shm", path), NULL};
    bool is_open = recording_open_for_writing(folder, &recording, &merger->run, &error);
    files_remove_if_interrupted(is_open ? files : NULL);
    bool is_joined = is_open && join(merger, recording, &results, &error);
    files_remove_if_interrupted(NULL);
    struct compactor *compactor = is_joined ? compactor_create(recording) : NULL;
    int status = is_joined && results_write(&results, recording, compactor, &error)
                     ? summary_conclude(results.summary)
                     : log_failure(&error, EXIT_FAILED);
    if (status != EXIT_FAILED)
        puts(json_text(results.summary, "timeline"));
    compactor_destroy(compactor);
    recording_close(recording);
    results_fini(&results);
    for (size_t i = 0; is_open && !is_joined && files[i]; i++)
        unlink(files[i]);
    return status;
}

static int merge(const char *first, const text_list *rest, const struct run_flags *flags)
{
    struct merger merger = {0};
    struct error error;
    bool are_runs = add_part(&merger, first, &error);
    array_each(path, rest)
        are_runs = are_runs && add_part(&merger, *path, &error);
    int status = are_runs ? write_run(&merger, flags) : log_failure(&error, EXIT_FAILED);
    array_fini(&merger.parts);
    arena_fini(&merger.arena);
    return status;
}

int command_merge(char **argv)
{
    struct run_flags flags = RUN_FLAGS_INIT;
    const char *first = NULL;
    text_list rest = {0};
    const struct option_spec options[] = {RESULT_OPTIONS(&flags), {0}};
    const struct command_spec command = {
        .name = "profctl merge",
        .usage = "RUN... [OPTION]...",
        .about = "Makes one finished run of several, finished or not, each at its own time.",
        .options = options,
        .argument = &first,
        .argument_name = "RUN",
        .more_arguments = &rest,
    };
    int status;
    struct error error;
    struct run_settings checked = run_settings_default();
    if (options_parse(&command, argv, &status))
        status = run_flags_apply(&flags, &checked, &error) ? merge(first, &rest, &flags)
                                                           : options_complain(&command, error.text);
    array_fini(&rest);
    return status;
}
