#pragma once

#include "common/buffer.h"

#include <stdio.h>

bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
// By a shell pattern. Names hold brackets often enough that the name itself matches too.
bool text_matches(const char *pattern, const char *name);
// The number after the first `key`; -1 if there is none.
int64_t text_number_after(const char *text, const char *key);
const char *text_plural(uint64_t count); // "s" or ""

char *text_duplicate(const char *text);
// Frees `*owned` and puts a copy of `text` there. True if that changed the text.
bool text_replace(char **owned, const char *text);
// Cuts white space from both ends, in place.
char *text_trim(char *text);

// Appends UTF-8. NUL, surrogates and values beyond Unicode become U+FFFD.
void text_append_code_point(struct buffer *buffer, uint32_t code_point);
// Puts '?' for each byte that is not part of valid UTF-8.
void text_make_valid(char *text);
// Also for control characters, so that the text is safe on a terminal and on one line.
void text_make_printable(char *text);
// Copies as much as fits, printable.
void text_copy_printable(char *to, size_t capacity, const char *from);

// Escapes all but letters, digits and "-._~".
void text_append_to_url(struct buffer *url, const char *text, bool keeps_slashes);
// Appends one word of a shell command, in quotes if it needs them.
void text_append_shell_word(struct buffer *command, const char *word);

// Writes `text` as a quoted JSON string.
void text_write_json(FILE *stream, const char *text);

// Writes it as text for HTML or XML. Past `limit` characters it ends with an ellipsis.
void text_write_markup(FILE *stream, const char *text, size_t limit);
