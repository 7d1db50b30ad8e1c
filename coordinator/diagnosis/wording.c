// The parts of a finding's sentence.
#include "diagnosis/rules.h"

#include "common/text.h"
#include "proto/role.h"

#include <stdarg.h>

const char *say(struct inquiry *inquiry, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    return arena_text(&inquiry->findings->arena, text);
}

const char *say_string(struct inquiry *inquiry, uint32_t string)
{
    return say(inquiry, "%.200s", dictionary_string(&inquiry->profile->dictionary, string));
}

const char *say_seconds(struct inquiry *inquiry, double seconds)
{
    return seconds < 0.9995     ? say(inquiry, "%.0f ms", seconds * 1000)
           : seconds < 120      ? say(inquiry, "%.1f s", seconds)
           : seconds < 2 * 3600 ? say(inquiry, "%.0f min", seconds / 60)
                                : say(inquiry, "%.0f h", seconds / 3600);
}

const char *say_memory(struct inquiry *inquiry, double kib)
{
    return kib < 10 * KIB ? say(inquiry, "%.1f MiB", kib / KIB)
           : kib < MIB    ? say(inquiry, "%.0f MiB", kib / KIB)
                          : say(inquiry, "%.1f GiB", kib / MIB);
}

const char *say_process(struct inquiry *inquiry, uint32_t process)
{
    const struct profile_process *found = &inquiry->profile->processes.items[process];
    return say(inquiry, "%s %u on node %.255s", role_name(found->row.role), found->row.pid,
               inquiry->profile->nodes.items[found->node].name);
}

const char *say_line(struct inquiry *inquiry, struct place place)
{
    const struct dictionary *dictionary = &inquiry->profile->dictionary;
    struct frame frame = dictionary_frame(dictionary, place.frame);
    const char *function = say_string(inquiry, frame.function);
    const char *file = path_shorten(dictionary_string(dictionary, frame.file));
    return !*file ? function
           : !place.is_own || !frame.line
               ? say(inquiry, "%s (%.200s)", function, file)
               : say(inquiry, "%s (%.200s:%u)", function, file, frame.line);
}

const char *say_line_and_task(struct inquiry *inquiry, struct winner winner)
{
    const char *line = say_line(inquiry, winner.place);
    return winner.group ? say(inquiry, "%s in task %s", line, say_string(inquiry, winner.group))
                        : line;
}
