#include "source/notebook.h"

#include "common/text.h"
#include "cpython/object.h"

#define MAX_CELLS_SEARCHED 256
#define MAX_LINES 4096
#define LINES_IN_AN_ENTRY 2 // of linecache: (size, time, lines, name)

bool is_name_of_a_cell(const char *file)
{
    return strstr(file, "/ipykernel_") ? !strstr(file, "-packages/")
                                       : text_starts_with(file, "<ipython-input-");
}

static bool read_lines(const struct python *python, remote_address entry, struct buffer *text)
{
    remote_address parts[LINES_IN_AN_ENTRY + 1], lines[MAX_LINES];
    size_t count = COUNT_OF(parts);
    if (!object_read_tuple(python, entry, parts, &count) || count < COUNT_OF(parts) ||
        !object_type_is_named(python, parts[LINES_IN_AN_ENTRY], "list"))
        return false;
    count = MIN(python_field(python, parts[LINES_IN_AN_ENTRY], python->layout.object_length),
                MAX_LINES);
    if (!memory_read(python->memory,
                     python_field(python, parts[LINES_IN_AN_ENTRY], python->layout.list_items),
                     count * sizeof *lines, lines))
        return false;
    buffer_truncate(text, 0);
    for (size_t i = 0; i < count && text->size < MAX_CELL_SIZE; i++) {
        if (!object_read_text(python, lines[i], text))
            return false;
        buffer_append_text(text,
                           text_ends_with(buffer_text(text), "\n") ? "" : "\n"); // if it was cut
    }
    return text->size;
}

uint64_t notebook_find_cell(struct notebook *notebook, const struct python *python,
                            const char *file, const struct evidence *evidence, struct buffer *text)
{
    // The compiler maps each cell's file name to its number, and linecache has the same string.
    remote_address get_ipython = global_find(python, &notebook->shell, "builtins", "get_ipython");
    remote_address shell = python_field(python, get_ipython, python->layout.method_self);
    remote_address compiler = object_attribute(python, shell, "compile");
    dict_items cells = {0}, entries = {0};
    struct buffer name = {0};
    uint64_t found = 0, number;
    if (!dict_read(python, object_attribute(python, compiler, "_filename_map"), &cells) ||
        !dict_read(python, global_find(python, &notebook->lines, "linecache", "cache"), &entries))
        cells.count = 0;
    for (size_t i = cells.count; i-- > 0 && (file || cells.count - i <= MAX_CELLS_SEARCHED);) {
        const struct dict_item *cell = &cells.items[i];
        buffer_truncate(&name, 0);
        if (!object_read_integer(python, cell->value, &number) || number <= found ||
            (file &&
             !(object_read_text(python, cell->key, &name) && text_equal(buffer_text(&name), file))))
            continue;
        array_each(entry, &entries) {
            if (entry->key == cell->key && read_lines(python, entry->value, &name) &&
                (file || evidence_fits(evidence, buffer_text(&name)))) {
                found = number;
                buffer_truncate(text, 0);
                buffer_append(text, name.bytes, name.size);
            }
        }
    }
    buffer_fini(&name);
    array_fini(&cells);
    array_fini(&entries);
    return found;
}
