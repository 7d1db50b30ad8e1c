#include "common/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

bool text_matches(const char *pattern, const char *name)
{
    return text_equal(pattern, name) || fnmatch(pattern, name, 0) == 0;
}

int64_t text_number_after(const char *text, const char *key)
{
    char *end;
    const char *found = strstr(text, key);
    int64_t number = found ? strtoll(found + strlen(key), &end, 10) : -1;
    return found && end == found + strlen(key) ? -1 : number;
}

const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

char *text_duplicate(const char *text)
{
    return duplicate(text, strlen(text));
}

bool text_replace(char **owned, const char *text)
{
    if (*owned && text_equal(*owned, text))
        return false;
    char *copy = text_duplicate(text);
    free(*owned);
    *owned = copy;
    return true;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = 0;
    return text;
}

static bool is_character(uint32_t code_point)
{
    return code_point && code_point <= 0x10ffff && (code_point < 0xd800 || code_point > 0xdfff);
}

static size_t encoded_size(uint32_t code_point)
{
    return 1 + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
}

void text_append_code_point(struct buffer *buffer, uint32_t code_point)
{
    static const uint8_t lead[] = {[1] = 0, [2] = 0xc0, [3] = 0xe0, [4] = 0xf0};
    if (!is_character(code_point))
        code_point = 0xfffd;
    size_t size = encoded_size(code_point);
    uint8_t *bytes = buffer_extend(buffer, size);
    for (size_t i = size - 1; i > 0; i--, code_point >>= 6)
        bytes[i] = 0x80 | (code_point & 0x3f);
    bytes[0] = lead[size] | code_point;
}

// The size of the character at `text`, or 0 if it is not valid UTF-8.
static size_t decode(const char *text, uint32_t *code_point)
{
    const uint8_t *bytes = (const uint8_t *)text;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t size = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    *code_point &= 0x7f >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code_point = *code_point << 6 | (bytes[i] & 0x3f);
    }
    return is_character(*code_point) && encoded_size(*code_point) == size ? size : 0;
}

static void scrub(char *text, bool controls_too)
{
    while (*text) {
        uint32_t code_point;
        size_t size = decode(text, &code_point);
        bool is_control = code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0);
        if (size == 0 || (controls_too && is_control))
            *text++ = '?';
        else
            text += size;
    }
}

void text_make_valid(char *text)
{
    scrub(text, false);
}

void text_make_printable(char *text)
{
    scrub(text, true);
}

void text_copy_printable(char *to, size_t capacity, const char *from)
{
    snprintf(to, capacity, "%s", from);
    text_make_printable(to);
}

void text_append_to_url(struct buffer *url, const char *text, bool keeps_slashes)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        buffer_format(
            url, isalnum(*at) || strchr(keeps_slashes ? "-._~/" : "-._~", *at) ? "%c" : "%%%02X",
            *at);
}

void text_write_json(FILE *stream, const char *text)
{
    putc_unlocked('"', stream);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fprintf(stream, "\\%c", *text);
        else if ((unsigned char)*text < 0x20)
            fprintf(stream, "\\u%04x", *text);
        else
            putc_unlocked(*text, stream);
    }
    putc_unlocked('"', stream);
}

void text_write_markup(FILE *stream, const char *text, size_t limit)
{
    for (; *text; text++) {
        if ((*text & 0xc0) != 0x80 && !limit--) {
            fputs("&#x2026;", stream);
            return;
        }
        // XML has no way to write most control characters, or U+FFFE and U+FFFF.
        if (text_starts_with(text, "\xef\xbf\xbe") || text_starts_with(text, "\xef\xbf\xbf")) {
            putc_unlocked('?', stream);
            text += 2;
        } else if (strchr("<>&\"'", *text)) {
            fprintf(stream, "&#%d;", *text);
        } else {
            putc_unlocked(MAX((unsigned char)*text, ' '), stream);
        }
    }
}

void text_append_shell_word(struct buffer *command, const char *word)
{
    const char *at = word;
    while (isalnum((unsigned char)*at) || (*at && strchr("%+,-./:=@_", *at)))
        at++;
    if (*word && !*at) {
        buffer_append_text(command, word);
        return;
    }
    buffer_append_text(command, "'");
    for (at = word; *at; at++)
        buffer_append_text(command, *at == '\'' ? "'\\''" : (char[]){*at, 0});
    buffer_append_text(command, "'");
}
