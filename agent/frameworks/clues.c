#include "frameworks/clues.h"

#include "common/file.h"
#include "common/text.h"
#include "os/procfs.h"

#include <fnmatch.h>

#define MAX_COMMAND_LINE (256 * KIB)

void clues_init(struct clues *clues, pid_t pid, const struct python *python)
{
    *clues = (struct clues){.pid = pid, .python = python};
    if (!procfs_read(pid, "cmdline", MAX_COMMAND_LINE, &clues->arguments))
        buffer_truncate(&clues->arguments, 0);
}

void clues_fini(struct clues *clues)
{
    buffer_fini(&clues->arguments);
    buffer_fini(&clues->open_files);
}

static const char *find(const struct buffer *texts, const char *pattern)
{
    const char *first = buffer_text(texts);
    for (const char *text = first; text < first + texts->size; text += strlen(text) + 1)
        if (*text && fnmatch(pattern, text, 0) == 0)
            return text;
    return NULL;
}

const char *clues_argument(const struct clues *clues, const char *pattern)
{
    return find(&clues->arguments, pattern);
}

const char *clues_open_file(struct clues *clues, const char *pattern)
{
    if (!clues->has_open_files)
        procfs_open_files(clues->pid, MAX_OPEN_FILES, &clues->open_files);
    clues->has_open_files = true;
    return find(&clues->open_files, pattern);
}

const char *clues_option(const struct clues *clues, const char *name)
{
    char joined[64];
    snprintf(joined, sizeof joined, "%s=*", name);
    const char *found = clues_argument(clues, name);
    if (found)
        return clues_next_argument(clues, found);
    return (found = clues_argument(clues, joined)) ? found + strlen(name) + 1 : NULL;
}

const char *clues_next_argument(const struct clues *clues, const char *argument)
{
    const char *end = buffer_text(&clues->arguments) + clues->arguments.size;
    return MIN(argument + strlen(argument) + 1, end);
}

const char *clues_entry_point(const struct clues *clues)
{
    const char *program = buffer_text(&clues->arguments);
    if (!text_starts_with(path_basename(program), "python"))
        return program;
    for (const char *word = program; *(word = clues_next_argument(clues, word));) {
        if (text_equal(word, "-")) // the script is on standard input
            break;
        if (word[0] != '-')
            return word;
        // In a cluster such as -um, the first letter that takes a value ends it.
        const char *letter = word[1] == '-' ? NULL : strpbrk(word, "cmWX");
        if (!letter)
            continue;
        const char *value = letter[1] ? letter + 1 : (word = clues_next_argument(clues, word));
        if (*letter == 'c' || *letter == 'm')
            return *letter == 'm' ? value : program;
    }
    return program;
}
