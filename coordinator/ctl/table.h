// Aligned columns for a terminal. Zeroed is empty.
#pragma once

#include "common/arena.h"
#include "common/array.h"

#include <stdio.h>

#define MAX_COLUMNS 16

struct table {
    size_t columns;
    bool is_numeric[MAX_COLUMNS];
    ARRAY(char *) cells; // row by row, the headings first
    struct arena texts;
};

// Add every column before any cell. Numeric ones align to the right.
void table_add_column(struct table *table, const char *heading, bool is_numeric);
// Control characters are made harmless.
void table_add_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2);
// Prints the table, and empties it.
void table_print(struct table *table, FILE *stream);
