// The parts of a finding's sentence.
#include "findings/rules.h"

#include "common/text.h"
#include "model/role.h"

#include <stdarg.h>

const char *say(struct analysis *analysis, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    return arena_text(&analysis->findings->arena, text);
}

const char *say_string(struct analysis *analysis, uint32_t string)
{
    return say(analysis, "%.200s", dictionary_string(&analysis->profile->dictionary, string));
}

const char *say_seconds(struct analysis *analysis, double seconds)
{
    return seconds < 0.00995    ? say(analysis, "%.2g ms", seconds * 1000)
           : seconds < 0.9995   ? say(analysis, "%.0f ms", seconds * 1000)
           : seconds < 120      ? say(analysis, "%.1f s", seconds)
           : seconds < 2 * 3600 ? say(analysis, "%.0f min", seconds / 60)
                                : say(analysis, "%.0f h", seconds / 3600);
}

const char *say_memory(struct analysis *analysis, double kib)
{
    return kib < 10 * KIB ? say(analysis, "%.1f MiB", kib / KIB)
           : kib < MIB    ? say(analysis, "%.0f MiB", kib / KIB)
                          : say(analysis, "%.1f GiB", kib / MIB);
}

const char *say_process(struct analysis *analysis, uint32_t process)
{
    const struct profile_process *found = &analysis->profile->processes.items[process];
    const struct job_member *member = profile_find_member(analysis->profile, found->row_id);
    if (member && member->rank)
        return say(analysis, "rank %.20s (pid %u on node %.255s)", member->rank, found->row.pid,
                   analysis->profile->nodes.items[found->node].name);
    return say(analysis, "%s %u on node %.255s", role_name(found->row.role), found->row.pid,
               analysis->profile->nodes.items[found->node].name);
}

const char *say_line(struct analysis *analysis, struct code_site site)
{
    const struct dictionary *dictionary = &analysis->profile->dictionary;
    struct frame frame = dictionary_frame(dictionary, site.frame);
    const char *function = say_string(analysis, frame.function);
    const char *file = path_shorten(dictionary_string(dictionary, frame.file));
    return !*file ? function
           : !site.is_own || !frame.line
               ? say(analysis, "%s (%.200s)", function, file)
               : say(analysis, "%s (%.200s:%u)", function, file, frame.line);
}

const char *say_wait(struct analysis *analysis, struct code_site site)
{
    struct aggregate sums;
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES,
                              {.states = BLOCKED_STATES},
                              {BY_SITE, BY_WAIT},
                              .metrics = FIELD(WALL_NS)},
              &sums);
    uint32_t most = EMPTY_STRING;
    double most_ns = 0;
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        if (code_sites_get(analysis->sites, key[0]).frame == site.frame &&
            aggregate_get(&sums, row, FIELD_WALL_NS) > most_ns) {
            most = key[1];
            most_ns = aggregate_get(&sums, row, FIELD_WALL_NS);
        }
    }
    aggregate_fini(&sums);
    const char *wait = say_string(analysis, most);
    return text_equal(wait, state_name(STATE_SLEEP)) || text_equal(wait, state_name(STATE_LOCK)) ||
                   text_starts_with(wait, "socket") || text_starts_with(wait, "pipe") ||
                   text_equal(wait, "file") || text_equal(wait, "child process")
               ? say(analysis, "a %s", wait)
           : !*wait || text_equal(wait, state_name(STATE_IO)) ||
                   text_equal(wait, state_name(STATE_BLOCKED))
               ? "I/O"
               : wait;
}

const char *say_share(struct analysis *analysis, double elapsed_seconds)
{
    return say(analysis, "%.0f%% of the job's time (%s)",
               100 * MIN(elapsed_seconds / analysis->job_seconds, 1),
               say_seconds(analysis, elapsed_seconds));
}

const char *say_function(struct analysis *analysis, uint32_t frame)
{
    return say_string(analysis, dictionary_frame(&analysis->profile->dictionary, frame).function);
}

const char *say_line_and_task(struct analysis *analysis, struct top_line top)
{
    const char *line = say_line(analysis, top.site);
    return top.group ? say(analysis, "%s in task %s", line, say_string(analysis, top.group)) : line;
}
