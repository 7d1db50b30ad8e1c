#include "frameworks/command_line.h"

#include "common/redact.h"
#include "common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_NAME_LENGTH 48

// Of `--name`, `--name=value` or `name=value`; else 0.
static size_t measure_name(const char *word, size_t length)
{
    size_t name = 0;
    while (name < length && (isalnum((unsigned char)word[name]) || strchr("-_.+", word[name])))
        name++;
    bool is_option = text_starts_with(word, "--");
    // Base64 ends with equals signs.
    bool has_value = name < length && word[name] == '=' &&
                     (is_option || (*word != '-' && name + 1 < length && word[name + 1] != '='));
    return name <= MAX_NAME_LENGTH && (has_value || (is_option && name == length)) ? name : 0;
}

static void append_value(const char *value, size_t length, bool is_secret, struct buffer *command)
{
    if (is_secret)
        buffer_append_text(command, REDACTED);
    else
        redact_value(value, length, command);
}

// Returns whether the next word is a secret, if it is a value.
static bool append_word(const char *word, size_t length, bool is_secret, struct buffer *command)
{
    size_t name = is_secret && !text_starts_with(word, "--") ? 0 : measure_name(word, length);
    if (name) {
        is_secret = redact_is_secret_name(word, name);
        buffer_append(command, word, MIN(name + 1, length));
        if (name < length)
            append_value(word + name + 1, length - name - 1, is_secret, command);
        return is_secret && name == length;
    }
    if (!is_secret && length >= 2 && word[0] == '-' && isalpha((unsigned char)word[1])) {
        is_secret = strchr("pPkKuU", word[1]) || redact_is_secret_name(word, length);
        buffer_append(command, word, 2);
        append_value(word + 2, length - 2, is_secret && length > 2, command);
        return is_secret && (length == 2 || redact_is_secret_name(word, length));
    }
    append_value(word, length, is_secret, command);
    return false;
}

static void append_as_name(const char *word, size_t length, struct buffer *command)
{
    char *copy = duplicate(word, length);
    redact_name(copy, command);
    free(copy);
}

void command_line_redact(const struct buffer *arguments, const char *script, struct buffer *command)
{
    const char *first = buffer_text(arguments), *end = first + arguments->size;
    while (end > first && !end[-1])
        end--;
    // A process that rewrites its title can put all its arguments into the first.
    const char *first_end = first + strlen(first);
    bool is_secret = false;
    for (const char *word = first; word < end && command->size < MAX_COMMAND_SIZE;) {
        size_t length = word < first_end ? strcspn(word, " ") : strlen(word);
        buffer_append_text(command, word > first ? " " : "");
        if (word == first || (script >= word && script < word + length)) {
            append_as_name(word, length, command);
            is_secret = false;
        } else {
            is_secret = append_word(word, length, is_secret, command);
        }
        word += length + 1;
    }
}
