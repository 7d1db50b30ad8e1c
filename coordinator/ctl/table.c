#include "ctl/table.h"

#include "common/text.h"

#include <assert.h>
#include <stdarg.h>

void table_add_column(struct table *table, const char *heading, bool is_numeric)
{
    assert(table->columns < MAX_COLUMNS);
    table->is_numeric[table->columns++] = is_numeric;
    table_add_cell(table, "%s", heading);
}

void table_add_cell(struct table *table, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    array_push(&table->cells, arena_text(&table->texts, text));
}

static int count_characters(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

void table_print(struct table *table, FILE *stream)
{
    int widths[MAX_COLUMNS] = {0};
    for (size_t i = 0; i < table->cells.count; i++) {
        int width = count_characters(table->cells.items[i]);
        widths[i % table->columns] = MAX(widths[i % table->columns], width);
    }
    int owed = 0; // spaces are written only if something follows them
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t column = i % table->columns;
        const char *cell = table->cells.items[i];
        int padding = widths[column] - count_characters(cell);
        owed += table->is_numeric[column] ? padding : 0;
        if (*cell) {
            fprintf(stream, "%*s%s", owed, "", cell);
            owed = 0;
        }
        owed += 2 + (table->is_numeric[column] ? 0 : padding);
        if (column == table->columns - 1) {
            putc('\n', stream);
            owed = 0;
        }
    }
    array_fini(&table->cells);
    arena_fini(&table->texts);
    *table = (struct table){0};
}
