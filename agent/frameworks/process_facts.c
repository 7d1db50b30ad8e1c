#include "frameworks/process_facts.h"

#include "common/file.h"
#include "common/text.h"
#include "os/procfs.h"

#include <fnmatch.h>

#define MAX_COMMAND_LINE (256 * KIB)
#define MAX_ENVIRONMENT MIB

void process_facts_init(struct process_facts *facts, pid_t pid, const struct python *python)
{
    *facts = (struct process_facts){.pid = pid, .python = python};
    if (!procfs_read(pid, "cmdline", MAX_COMMAND_LINE, &facts->arguments))
        buffer_truncate(&facts->arguments, 0);
}

void process_facts_fini(struct process_facts *facts)
{
    buffer_fini(&facts->arguments);
    buffer_fini(&facts->open_files);
    buffer_fini(&facts->variables);
}

static const char *find(const struct buffer *texts, const char *pattern)
{
    const char *first = buffer_text(texts);
    for (const char *text = first; text < first + texts->size; text += strlen(text) + 1)
        if (*text && fnmatch(pattern, text, 0) == 0)
            return text;
    return NULL;
}

const char *process_facts_argument(const struct process_facts *facts, const char *pattern)
{
    return find(&facts->arguments, pattern);
}

const char *process_facts_open_file(struct process_facts *facts, const char *pattern)
{
    if (!facts->has_open_files)
        procfs_open_files(facts->pid, MAX_OPEN_FILES, &facts->open_files);
    facts->has_open_files = true;
    return find(&facts->open_files, pattern);
}

const char *process_facts_option(const struct process_facts *facts, const char *name)
{
    char joined[80];
    snprintf(joined, sizeof joined, "%s=*", name);
    const char *found = process_facts_argument(facts, name);
    if (found)
        return process_facts_next_argument(facts, found);
    return (found = process_facts_argument(facts, joined)) ? found + strlen(name) + 1 : NULL;
}

const char *process_facts_variable(struct process_facts *facts, const char *name)
{
    if (!facts->has_variables &&
        !procfs_read(facts->pid, "environ", MAX_ENVIRONMENT, &facts->variables))
        buffer_truncate(&facts->variables, 0);
    facts->has_variables = true;
    const char *first = buffer_text(&facts->variables);
    size_t length = strlen(name);
    for (const char *entry = first; entry < first + facts->variables.size;
         entry += strlen(entry) + 1)
        if (strncmp(entry, name, length) == 0 && entry[length] == '=')
            return entry + length + 1;
    return NULL;
}

const char *process_facts_next_argument(const struct process_facts *facts, const char *argument)
{
    const char *end = buffer_text(&facts->arguments) + facts->arguments.size;
    return MIN(argument + strlen(argument) + 1, end);
}

const char *process_facts_entry_point(const struct process_facts *facts)
{
    const char *program = buffer_text(&facts->arguments);
    if (!text_starts_with(path_basename(program), "python"))
        return program;
    for (const char *word = program; *(word = process_facts_next_argument(facts, word));) {
        if (text_equal(word, "-")) // the script is on standard input
            break;
        if (word[0] != '-')
            return word;
        // In a cluster such as -um, the first letter that takes a value ends it.
        const char *letter = word[1] == '-' ? NULL : strpbrk(word, "cmWX");
        if (!letter)
            continue;
        const char *value =
            letter[1] ? letter + 1 : (word = process_facts_next_argument(facts, word));
        if (*letter == 'c' || *letter == 'm')
            return *letter == 'm' ? value : program;
    }
    return program;
}
