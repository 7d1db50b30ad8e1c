#include "export/export.h"

#include "common/file.h"

const char *const group_names[] = {"node", "process", "thread", "task", NULL};

#define FORMATS(X) X(chrome) X(speedscope) X(raw)
#define NAME(format) #format,
#define EXPORTER(format) export_##format,

const char *const format_names[] = {FORMATS(NAME) NULL};

exporter *format_exporter(int format)
{
    static exporter *const exporters[] = {FORMATS(EXPORTER)};
    return exporters[format];
}

bool export_to_file(exporter *write, struct profile *profile, const struct export_options *options,
                    const char *path, struct error *error)
{
    struct output output;
    return output_open(path, &output, error) &&
           output_close(&output, write(profile, options, output.stream, error), error);
}
