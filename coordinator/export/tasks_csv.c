// A row for each time that a task ran. The first three columns are dask-memusage's.
#include "export/export.h"

#include "query/executions.h"
#include "query/task_group.h"

#include <ctype.h>
#include <string.h>

// A spreadsheet would run it as a formula, or take it for a number or a date.
static bool needs_apostrophe(const char *text)
{
    text += strspn(text, " ");
    size_t numeric = strspn(text, "0123456789.,:/-+eE% ");
    return *text &&
           (strchr("=+-@\t\r\n'", *text) ||
            (!text[numeric] && strpbrk(text, "0123456789") && !isalpha((unsigned char)*text)));
}

static void write_text(FILE *stream, const char *text)
{
    const char *quote = strpbrk(text, ",;\"\t\r\n") ? "\"" : "";
    fprintf(stream, "%s%s", quote, needs_apostrophe(text) ? "'" : "");
    for (; *text; text++) {
        if (*text == '"')
            putc_unlocked('"', stream);
        putc_unlocked(*text, stream);
    }
    fputs(quote, stream);
}

static void write_measure(FILE *stream, int64_t value, double unit, int decimals)
{
    putc_unlocked(',', stream);
    if (value != UNMEASURED)
        fprintf(stream, "%.*f", decimals, (double)value / unit);
}

static void write_row(const struct profile *profile, const struct execution *execution,
                      struct buffer *group, FILE *stream)
{
    const struct profile_process *process = &profile->processes.items[execution->process];
    const char *key = dictionary_string(&profile->dictionary, execution->name);
    write_text(stream, key);
    write_measure(stream, execution->min_kib, KIB, 2);
    write_measure(stream, execution->max_kib, KIB, 2);
    write_measure(stream, execution->added_kib, KIB, 2);
    putc_unlocked(',', stream);
    write_text(stream, profile->nodes.items[process->node].name);
    fprintf(stream, ",%u", process->row.pid);
    write_measure(stream, execution->start_ns, SECOND, 6);
    write_measure(stream, execution->end_ns - execution->start_ns, SECOND, 6);
    write_measure(stream, execution->cpu_ns, SECOND, 3);
    fprintf(stream, ",%zu,", execution->overlaps);
    write_text(stream, task_group(key, execution->task_source, group));
    fprintf(stream, ",%s", execution_source(execution));
    write_measure(stream, execution->gpu_ns, SECOND, 3);
    write_measure(stream, execution->gpu_kib, KIB, 2);
    write_measure(stream, execution_suspended_ns(execution), SECOND, 3);
    putc_unlocked('\n', stream);
}

bool export_tasks_csv(struct profile *profile, const struct export_options *options, FILE *stream,
                      struct error *error)
{
    (void)options;
    execution_list executions = {0};
    struct buffer group = {0};
    bool collected = executions_collect(profile, &executions, error);
    fputs("task_key,min_memory_mb,max_memory_mb,added_memory_mb,node,pid,start_seconds,"
          "duration_seconds,cpu_seconds,overlapping_tasks,task_group,source,"
          "estimated_gpu_seconds,max_gpu_memory_mb,suspended_seconds\n",
          stream);
    array_each(execution, &executions)
        write_row(profile, execution, &group, stream);
    array_fini(&executions);
    buffer_fini(&group);
    return collected;
}
