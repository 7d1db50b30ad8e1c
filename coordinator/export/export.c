#include "export/export.h"

#include "common/file.h"
#include "query/catalog.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define TRIAL_SPANS 60000.0
#define TRIAL_SHARE 40 // a thinned trial reads more, up to one part in this many
#define MARGIN 1.2
#define MAX_TRIALS 5

#define FORMATS(X)                                                                                 \
    X("perfetto", export_perfetto, false, 128 * MIB, {".pftrace", ".perfetto-trace", ".perfetto"}) \
    X("html", export_html, false, 0, {".html", ".htm"})                                            \
    X("chrome", export_chrome, false, 192 * MIB, {".json"})                                        \
    X("speedscope", export_speedscope, true, 40 * MIB, {".speedscope.json", ".speedscope"})        \
    X("flamegraph", export_flamegraph, true, 0, {".svg"})                                          \
    X("pprof", export_pprof, true, 0, {".pb.gz", ".pprof"})                                        \
    X("otlp", export_otlp, true, 0, {".otlp"})                                                     \
    X("raw", export_raw, true, 0, {".txt", ".folded", ".collapsed", ".raw"})                       \
    X("tasks-csv", export_tasks_csv, false, 0, {".csv"})
#define NAME(name, ...) name,
#define ROW(name, ...) {__VA_ARGS__},

const char *const format_names[] = {FORMATS(NAME) NULL};
const struct format formats[] = {FORMATS(ROW)};

int format_of_path(const char *path)
{
    int best = -1;
    size_t longest = 0, length = strlen(path);
    for (int format = 0; format < (int)COUNT_OF(formats); format++) {
        for (size_t i = 0; i < COUNT_OF(formats->suffixes) && formats[format].suffixes[i]; i++) {
            size_t size = strlen(formats[format].suffixes[i]);
            if (size > longest && size <= length &&
                strcasecmp(path + length - size, formats[format].suffixes[i]) == 0) {
                best = format;
                longest = size;
            }
        }
    }
    return best;
}

struct trial {
    int64_t enough_spans, read_spans, written_bytes;
};

static bool has_read_enough(void *context, int64_t spans)
{
    struct trial *trial = context;
    return (trial->read_spans += spans) >= trial->enough_spans;
}

static ssize_t count_bytes(void *context, const char *bytes, size_t size)
{
    (void)bytes;
    ((struct trial *)context)->written_bytes += (int64_t)size;
    return (ssize_t)size;
}

// Writes the first segments to nowhere, and takes the rest to be like them. Many samples in a row
// are often the same, so thinning by half can save much less than half.
static bool fit_to_viewer(const struct format *format, struct profile *profile,
                          struct export_options *options, struct error *error)
{
    struct progress progress = profile->progress;
    double total_spans = (double)profile_count_spans(profile), excess = 2;
    int64_t period_ns = profile->run.nominal_period_ns, thinning = 1;
    bool is_sound = true;
    for (int i = 0; is_sound && i < MAX_TRIALS && excess > 1; i++) {
        struct trial trial = {
            .enough_spans = (int64_t)MAX(
                MIN((double)thinning * TRIAL_SPANS, total_spans / TRIAL_SHARE), TRIAL_SPANS)};
        FILE *nowhere = fopencookie(&trial, "w", (cookie_io_functions_t){.write = count_bytes});
        profile->progress = (struct progress){&trial, .should_end = has_read_enough};
        is_sound = format->write(profile, options, nowhere, error);
        fclose(nowhere);
        double share = profile->was_cut_short ? MIN((double)trial.read_spans / total_spans, 1) : 1;
        excess = (double)trial.written_bytes / share / (double)format->viewer_limit;
        if (excess > 1) {
            thinning =
                (int64_t)ceil(MIN((double)thinning * excess * MARGIN, HOUR / (double)period_ns));
            options->resolution_ns = thinning * period_ns;
        }
    }
    profile->progress = progress;
    return is_sound;
}

bool export_to_file(int format, struct profile *profile, struct export_options *options,
                    const char *path, struct error *error)
{
    const struct format *chosen = &formats[format];
    bool must_fit = chosen->viewer_limit && !options->is_full && !options->resolution_ns;
    struct output output;
    return catalog_protect(path, error) && output_open(path, &output, error) &&
           output_close(&output,
                        (!must_fit || fit_to_viewer(chosen, profile, options, error)) &&
                            chosen->write(profile, options, output.stream, error) &&
                            profile_check(profile, error),
                        error);
}
