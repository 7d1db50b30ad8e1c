#include "rules/template.h"

#include "common/text.h"

#include <string.h>

#define MAX_NAME_LENGTH 64 // that the agent can compare
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

// Null if none starts at the cursor.
static const char *take_name(const char **cursor, struct arena *arena)
{
    size_t length = strspn(*cursor, NAME_LETTERS);
    *cursor += length;
    return length && length <= MAX_NAME_LENGTH
               ? arena_format(arena, "%.*s", (int)length, *cursor - length)
               : NULL;
}

static bool take_mark(const char **cursor, char mark)
{
    bool is_there = **cursor == mark;
    *cursor += is_there;
    return is_there;
}

static bool parse_field(char *text, struct arena *arena, struct template_field *field)
{
    char *colon = strchr(text, ':');
    const char *cursor = colon ? colon + 1 : text;
    if (text_equal(text, "@call")) {
        field->root = FROM_CALL;
        return true;
    }
    if (colon) {
        *colon = 0;
        field->root = FROM_GLOBAL;
        field->module = text;
    } else if (take_mark(&cursor, '$')) {
        field->root = FROM_VARIABLE;
    }
    if (!(field->name = take_name(&cursor, arena)) || (colon && strlen(text) > MAX_NAME_LENGTH))
        return false;
    while (field->root != FROM_VARIABLE && field->step_count < MAX_STEPS &&
           take_mark(&cursor, '.')) {
        struct template_step *step = &field->steps[field->step_count++];
        if (!(step->name = take_name(&cursor, arena)) ||
            (take_mark(&cursor, '[') &&
             !((step->key = take_name(&cursor, arena)) && take_mark(&cursor, ']'))))
            return false;
    }
    return !*cursor;
}

bool template_parse(const char *text, struct arena *arena, size_t *global_count,
                    struct name_template *parsed, struct error *error)
{
    *parsed = (struct name_template){.parts = ARENA_NEW(arena, struct template_part, strlen(text))};
    while (*text) {
        struct template_part *part = &parsed->parts[parsed->count++];
        int length = (int)strcspn(text, "{}");
        if (length) {
            *part = (struct template_part){.text = arena_format(arena, "%.*s", length, text)};
            text += length;
            continue;
        }
        length = (int)strcspn(text + 1, "{}");
        if (*text != '{' || text[1 + length] != '}')
            return FAIL(error, "a brace has no partner");
        struct template_field *field = ARENA_NEW(arena, struct template_field, 1);
        *field = (struct template_field){0};
        if (!parse_field(text_trim(arena_format(arena, "%.*s", length, text + 1)), arena, field))
            return FAIL(error,
                        "{%.*s} is not a variable's name with up to %d attributes, such as "
                        "{job.name}",
                        MIN(length, 100), text + 1, MAX_STEPS);
        if (field->root == FROM_GLOBAL && (field->global_number = (*global_count)++) >= MAX_GLOBALS)
            return FAIL(error, "more than %d fields start at a module", MAX_GLOBALS);
        *part = (struct template_part){.field = field};
        text += length + 2;
    }
    return true;
}

bool template_has_root(const struct name_template *parsed, int root)
{
    for (size_t i = 0; i < parsed->count; i++)
        if (parsed->parts[i].field && (int)parsed->parts[i].field->root == root)
            return true;
    return false;
}
