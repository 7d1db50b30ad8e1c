#include "source/evidence.h"

#include "cpython/object.h"

#include <ctype.h>

#define MAX_NAMES 128
#define MAX_LINES 1024

// The compiler makes up names that start otherwise, and normalises those beyond ASCII.
static void add_name(struct evidence *evidence, const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return;
    if (isalpha((unsigned char)*name))
        buffer_append(&evidence->names, name, strlen(name) + 1);
}

void evidence_init(struct evidence *evidence, const struct python *python, const struct code *code)
{
    *evidence = (struct evidence){0};
    const char *dot = strrchr(code->name, '.');
    add_name(evidence, dot ? dot + 1 : code->name);

    remote_address names[MAX_NAMES];
    size_t count = MAX_NAMES;
    struct buffer name = {0};
    if (!object_read_tuple(python, python_field(python, code->address, python->layout.code_names),
                           names, &count))
        count = 0;
    for (size_t i = 0; i < MIN(count, MAX_NAMES); i++, buffer_truncate(&name, 0))
        if (object_read_text(python, names[i], &name))
            add_name(evidence, buffer_text(&name));
    buffer_fini(&name);

    // A module starts at line 1, whatever stands there.
    for (size_t i = 0; i < code->unit_count && evidence->lines.count < MAX_LINES; i++)
        if (code->lines[i] > 1 && (!i || code->lines[i] != code->lines[i - 1]))
            array_push(&evidence->lines, code->lines[i]);
}

void evidence_fini(struct evidence *evidence)
{
    buffer_fini(&evidence->names);
    array_fini(&evidence->lines);
}

bool evidence_fits(const struct evidence *evidence, const char *source)
{
    const char *names = buffer_text(&evidence->names);
    for (const char *name = names; name < names + evidence->names.size; name += strlen(name) + 1)
        if (!strstr(source, name))
            return false;

    ARRAY(bool) has_statement = {0}; // by the line's number
    array_push(&has_statement, false);
    for (const char *line = source; *line; line += *line != 0) {
        array_push(&has_statement, !strchr("#\r\n", line[strspn(line, " \t\f")]));
        line += strcspn(line, "\r\n");
        line += line[0] == '\r' && line[1] == '\n';
    }
    bool fits = true;
    array_each(line, &evidence->lines)
        fits = fits && *line < has_statement.count && has_statement.items[*line];
    array_fini(&has_statement);
    return fits;
}
