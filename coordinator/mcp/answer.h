// What a tool tells the assistant: a line of totals and some tables, marked as data, and our notes.
#pragma once

#include "common/buffer.h"

#include <cjson/cJSON.h>

#define MAX_TABLES 3

// All tables are paged together.
struct answer {
    size_t offset, limit; // in rows
    cJSON *totals;
    struct answer_table {
        const char *name;
        cJSON *rows;  // from the offset on, and up to the limit
        size_t count; // of all its rows
    } tables[MAX_TABLES];
    struct buffer notes;
};

void answer_init(struct answer *answer, size_t offset, size_t limit);
void answer_fini(struct answer *answer);

// Returns its rows, for the caller to add those from the offset to answer_end().
cJSON *answer_add_table(struct answer *answer, const char *name, size_t count);
// The same from an array of all the rows, or null. It takes those that it needs.
void answer_take_table(struct answer *answer, const char *name, cJSON *rows);
// A sentence outside the marking, so it must hold no text of the job's, or of the caller's.
void answer_note(struct answer *answer, const char *format, ...) PRINTF_LIKE(2);

void answer_to_text(const struct answer *answer, struct buffer *text);

static inline size_t answer_end(const struct answer *answer, size_t count)
{
    return MIN(answer->offset + answer->limit, count);
}
