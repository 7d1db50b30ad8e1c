// A row for each time that a task ran. The first three columns are dask-memusage's.
#include "export/export.h"

#include "query/intervals.h"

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

static void write_row(const struct profile *profile, const struct task_run *run, const char *key,
                      FILE *stream)
{
    struct process_row process = dictionary_process(&profile->dictionary, run->process_row);
    write_text(stream, key);
    write_measure(stream, run->min_kib, KIB, 2);
    write_measure(stream, run->max_kib, KIB, 2);
    write_measure(stream, run->memory.added_kib, KIB, 2);
    putc_unlocked(',', stream);
    write_text(stream, profile->nodes.items[process.node].name);
    fprintf(stream, ",%u", process.pid);
    write_measure(stream, run->time.start_ns, SECOND, 6);
    write_measure(stream, run->time.end_ns - run->time.start_ns, SECOND, 6);
    write_measure(stream, run->cpu_ns, SECOND, 3);
    fprintf(stream, ",%zu,", run->overlaps);
    write_text(stream, dictionary_string(&profile->dictionary, run->group));
    fprintf(stream, ",%s", task_run_origin(run));
    write_measure(stream, run->gpu_ns, SECOND, 3);
    write_measure(stream, run->gpu_kib, KIB, 2);
    write_measure(stream, task_run_suspended_ns(run), SECOND, 3);
    putc_unlocked('\n', stream);
}

bool export_tasks_csv(struct profile *profile, const struct export_options *options, FILE *stream,
                      struct error *error)
{
    (void)options;
    struct task_runs runs;
    query_intervals(profile, (struct filter){0}, RUN_USAGE, &runs);
    fputs("task_key,min_memory_mb,max_memory_mb,added_memory_mb,node,pid,start_seconds,"
          "duration_seconds,cpu_seconds,overlapping_tasks,task_group,source,"
          "estimated_gpu_seconds,max_gpu_memory_mb,suspended_seconds\n",
          stream);
    array_each(run, &runs.list)
        write_row(profile, run, task_run_name(&runs, run), stream);
    task_runs_fini(&runs);
    return profile_check(profile, error);
}
