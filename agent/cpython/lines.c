#include "cpython/lines.h"

#define UNIT_BYTES 2
#define NO_LINE (-128)

struct cursor {
    uint32_t *next, *end;
    uint32_t line; // wraps around on a damaged table
};

static void cover(struct cursor *cursor, size_t units)
{
    for (; units && cursor->next < cursor->end; units--)
        *cursor->next++ = cursor->line;
}

// Pairs of a distance in bytes and a change of line. In the older format the change comes after the
// distance, in the newer before it. A distance may be odd where a long one was split.
static void expand_pairs(struct cursor *cursor, struct view table, bool change_comes_first)
{
    size_t bytes = 0;
    for (size_t at = 0; at + 1 < table.size; at += 2) {
        int8_t change = (int8_t)table.bytes[at + 1];
        if (change_comes_first && change != NO_LINE)
            cursor->line += change;
        bytes += table.bytes[at];
        cover(cursor, bytes / UNIT_BYTES);
        bytes %= UNIT_BYTES;
        if (!change_comes_first)
            cursor->line += change;
    }
}

// Six bits a byte, least first, with bit 6 for "more"; then bit 0 of the whole is the sign.
static uint32_t read_signed(struct view table, size_t at)
{
    uint32_t value = 0;
    for (unsigned shift = 0; at < table.size && shift < 32; shift += 6) {
        value |= (table.bytes[at] & 0x3fU) << shift;
        if (!(table.bytes[at++] & 0x40))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

// Only an entry's first byte has its top bit set, so columns can be skipped unread.
static void expand_locations(struct cursor *cursor, struct view table)
{
    enum {
        NEXT_LINES = 10,
        NO_COLUMNS = 13,
        LONG_FORM = 14
    };
    for (size_t at = 0; at < table.size; at++) {
        if (!(table.bytes[at] & 0x80))
            continue;
        unsigned form = table.bytes[at] >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG_FORM)
            cursor->line += read_signed(table, at + 1);
        else if (form >= NEXT_LINES && form < NO_COLUMNS)
            cursor->line += form - NEXT_LINES;
        cover(cursor, (table.bytes[at] & 7) + 1);
    }
}

void lines_expand(enum line_format format, struct view table, uint32_t first_line, uint32_t *lines,
                  size_t count)
{
    struct cursor cursor = {lines, lines + count, first_line};
    if (format == LINES_LOCATIONS)
        expand_locations(&cursor, table);
    else
        expand_pairs(&cursor, table, format == LINES_RANGES);
    cover(&cursor, count);
}
