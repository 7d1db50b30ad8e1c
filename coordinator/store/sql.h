// SQLite, with cached statements and one sticky error: after a failure every call does nothing and
// every query is empty, so callers check once, at the end.
#pragma once

#include "common/arena.h"
#include "common/buffer.h"
#include "common/map.h"
#include "store/recording.h"

#include <limits.h>
#include <sqlite3.h>

#define NOT_A_RECORDING "%s/recording.sqlite is not a profcoord recording"
#define BEYOND_READING "the recording in %s is cut short or damaged, beyond what can be read"
#define READER_PATIENCE_MS 10000
#define WRITER_PATIENCE_MS 200

struct recording {
    char folder[PATH_MAX];
    int lock_fd; // the folder, while writing
    sqlite3 *database;
    struct map statements; // by the address of their text
    bool has_failed;
    bool forgives_damage, is_damaged, lacks_log;
    bool is_continuous;
    struct recording_scope scope;
    int64_t format;
    int64_t commits; // so far
    int64_t next_checkpoint_ns;
    struct error failure;
};

struct value {
    enum {
        VALUE_END,
        VALUE_INTEGER,
        VALUE_REAL,
        VALUE_TEXT,
        VALUE_BLOB
    } type;
    int64_t integer; // or a blob's size
    double real;
    const void *bytes;
};

// clang-format off
#define INTEGER(value) {VALUE_INTEGER, .integer = (int64_t)(value)}
#define REAL(value) {VALUE_REAL, .real = (value)}
#define TEXT(value) {VALUE_TEXT, .bytes = (value)}
#define BLOB(data, size) {VALUE_BLOB, .integer = (int64_t)(size), .bytes = (data)}
// clang-format on
#define VALUES(...) ((const struct value[]){__VA_ARGS__, {0}})

void sql_fail(struct recording *recording);
void sql_script(struct recording *recording, const char *script);
void sql_finalize_statements(struct recording *recording);

// `text` must be a literal. `values` may be null. Step to the end, or call sqlite3_reset().
sqlite3_stmt *sql_query(struct recording *recording, const char *text, const struct value *values);
bool sql_step(struct recording *recording, sqlite3_stmt *query);
// The first column of the first row, or 0.
int64_t sql_integer(struct recording *recording, const char *text, const struct value *values);
// The same, within the open transaction, which it begins if need be.
int64_t sql_write(struct recording *recording, const char *text, const struct value *values);

const char *sql_text(sqlite3_stmt *query, int column); // never null

// Reads a row's columns from left to right.
struct row {
    sqlite3_stmt *query;
    int column;
    struct arena *arena; // for text
};

int64_t row_integer(struct row *row);
// Bounded, so that sums and differences of a damaged file's times cannot overflow.
int64_t row_time(struct row *row);
int64_t row_count(struct row *row);                   // the same, and not negative
const char *row_text(struct row *row);                // valid UTF-8
void row_blob(struct row *row, struct buffer *bytes); // replaces them
