#include "ctl/commands.h"

#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "ctl/new_run.h"
#include "export/summary.h"
#include "service/trace_import.h"
#include "store/merge.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct part {
    const char *path; // of a run's folder, or of a trace
    int64_t real_ns, length_ns;
    struct torch_trace *trace; // or null
};

struct merger {
    ARRAY(struct part) parts;
    struct run run; // at first, the earliest part's
    struct arena arena;
};

static bool add_run(struct merger *merger, const char *path, struct error *error)
{
    struct recording *recording;
    struct run run;
    bool is_open = recording_open(path, &recording, &run, error);
    if (is_open) {
        struct part part = {arena_text(&merger->arena, recording_folder(recording)),
                            CLAMP(run.started_real_ns, 0, MAX_TIME_NS), .length_ns = run.length_ns};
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

// Any file of a run's own stands for that run.
static bool is_a_trace(const char *path)
{
    static const char *const own[] = {RECORDING_FILE, SUMMARY_FILE, TIMELINE_FILE, REPORT_FILE};
    struct stat status;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (text_starts_with(path_basename(path), own[i]))
            return false;
    return stat(path, &status) == 0 ? !S_ISDIR(status.st_mode) && !text_ends_with(path, ".sqlite")
                                    : strstr(path_basename(path), ".json") != NULL;
}

static bool add_trace(struct merger *merger, const char *path, struct error *error)
{
    struct part part = {.path = path};
    bool is_open = trace_import_open(path, &part.trace, error);
    if (is_open) {
        part.real_ns = part.trace->start_ns - 1; // so that nothing lies on the run's very edge
        part.length_ns = part.trace->end_ns + 1 - part.real_ns;
    }
    array_each(other, &merger->parts)
        if (is_open && other->trace && other->trace->pid == part.trace->pid &&
            other->trace->rank == part.trace->rank && other->real_ns == part.real_ns)
            is_open = FAIL(error, "%s and %s are the same trace", other->path, path);
    if (!merger->parts.count)
        merger->run =
            (struct run){.started_real_ns = INT64_MAX, .settings = run_settings_default()};
    if (!merger->run.nominal_period_ns)
        merger->run.nominal_period_ns = merger->run.settings.period_ns;
    merger->run.started_real_ns = MIN(merger->run.started_real_ns, MAX(part.real_ns, 0));
    array_push(&merger->parts, part);
    return is_open;
}

// Traces come last, since they look for their processes in the runs.
static int by_start(const void *a, const void *b)
{
    const struct part *first = a, *second = b;
    int order = COMPARE(first->trace != NULL, second->trace != NULL);
    return order ? order : COMPARE(first->real_ns, second->real_ns);
}

static bool join(struct recording *recording, struct run *run, void *context, struct error *error)
{
    struct merger *merger = context;
    array_sort(&merger->parts, by_start);
    array_each(part, &merger->parts) {
        int64_t shift_ns = part->real_ns - merger->run.started_real_ns;
        run->length_ns = CLAMP(shift_ns + part->length_ns, run->length_ns, MAX_TIME_NS);
        if (part->trace ? !trace_import(recording, &merger->run, part->path, part->trace, error)
                        : !recording_merge(recording, part->path, shift_ns, error))
            return false;
    }
    return true;
}

static int merge(const char *first, const text_list *rest, const struct run_flags *flags)
{
    struct merger merger = {0};
    struct error error;
    bool are_open = true;
    for (int wants_traces = false; wants_traces <= true; wants_traces++) {
        for (size_t i = 0; are_open && i <= rest->count; i++) {
            const char *path = i ? rest->items[i - 1] : first;
            if (is_a_trace(path) == wants_traces)
                are_open = (wants_traces ? add_trace : add_run)(&merger, path, &error);
        }
    }
    int status = are_open ? new_run_write(&merger.run, flags, join, &merger)
                          : log_failure(&error, EXIT_FAILED);
    array_each(part, &merger.parts)
        torch_trace_destroy(part->trace);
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
        .usage = "RUN_OR_TRACE... [OPTION]...",
        .about = "Makes one finished run of several, finished or not, each at its own time.\n"
                 "A trace is a .json or .json.gz file from PyTorch's profiler.",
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
