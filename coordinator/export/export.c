#include "export/export.h"

#include "common/file.h"

const char *const group_names[] = {"node", "process", "thread", "task", NULL};

#define FORMATS(X)                           \
    X("chrome", export_chrome, false)        \
    X("speedscope", export_speedscope, true) \
    X("raw", export_raw, true)               \
    X("tasks-csv", export_tasks_csv, false)
#define NAME(name, ...) name,
#define ROW(name, ...) {__VA_ARGS__},

const char *const format_names[] = {FORMATS(NAME) NULL};

static const struct {
    exporter *write;
    bool has_metrics;
} formats[] = {FORMATS(ROW)};

exporter *format_exporter(int format)
{
    return formats[format].write;
}

bool format_has_metrics(int format)
{
    return formats[format].has_metrics;
}

bool export_to_file(exporter *write, struct profile *profile, const struct export_options *options,
                    const char *path, struct error *error)
{
    struct output output;
    return output_open(path, &output, error) &&
           output_close(&output, write(profile, options, output.stream, error), error);
}
