#include "mcp/brief_json.h"

#include "common/text.h"

#include <math.h>
#include <stdlib.h>

#define FIRST_TEXT_BYTES 640
#define TEXT_BYTES_PER_ITEM 40 // the two limits fall together

struct printer {
    struct buffer *line;
    size_t text_bytes;
    bool has_cut;
};

// Controls, line breaks, marks of direction, and what has no width. With these, text could seem to
// end its line, or say to a model what a person does not see.
static bool is_invisible(uint32_t code_point)
{
    static const uint32_t ranges[][2] = {{0, 0x1f},        {0x7f, 0x9f},     {0xad, 0xad},
                                         {0x61c, 0x61c},   {0x180e, 0x180e}, {0x200b, 0x200f},
                                         {0x2028, 0x202e}, {0x2060, 0x206f}, {0xfe00, 0xfe0f},
                                         {0xfeff, 0xfeff}, {0xfff9, 0xffff}, {0xe0000, 0xe0fff}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (code_point >= ranges[i][0] && code_point <= ranges[i][1])
            return true;
    return false;
}

// Of valid UTF-8.
static uint32_t next_code_point(const uint8_t **text)
{
    uint32_t code_point = *(*text)++;
    int more = (code_point >= 0xc0) + (code_point >= 0xe0) + (code_point >= 0xf0);
    for (code_point &= more ? 0x3f >> more : 0x7f; more; more--)
        code_point = code_point << 6 | (*(*text)++ & 0x3f);
    return code_point;
}

static void print_code_point(struct buffer *line, uint32_t code_point)
{
    if (code_point == '"' || code_point == '\\')
        buffer_format(line, "\\%c", (int)code_point);
    else if (code_point == '\n' || code_point == '\t')
        buffer_append_text(line, code_point == '\n' ? "\\n" : "\\t");
    else if (!is_invisible(code_point))
        text_append_code_point(line, code_point);
    else if (code_point <= 0xffff)
        buffer_format(line, "\\u%04x", code_point);
    else
        buffer_format(line, "\\u%04x\\u%04x", 0xd7c0 + (code_point >> 10),
                      0xdc00 + (code_point & 0x3ff));
}

static void print_text(struct printer *printer, const char *text)
{
    struct buffer *line = printer->line;
    char *valid = text_duplicate(text);
    text_make_valid(valid);
    const uint8_t *rest = (const uint8_t *)valid;
    buffer_append_text(line, "\"");
    for (size_t end = line->size + printer->text_bytes; *rest && line->size < end;)
        print_code_point(line, next_code_point(&rest));
    buffer_append_text(line, *rest ? "…\"" : "\"");
    printer->has_cut |= *rest != 0;
    free(valid);
}

// A time keeps its hundredths however long the run is.
static void print_number(struct buffer *line, double number)
{
    if (!isfinite(number))
        buffer_append_text(line, "null");
    else if (fabs(number) < 1)
        buffer_format(line, "%.3g", number);
    else
        buffer_format(line, "%.15g", round(number * 100) / 100);
}

static bool is_empty(const cJSON *json)
{
    return cJSON_IsNull(json) || (cJSON_IsString(json) && !*json->valuestring) ||
           ((cJSON_IsArray(json) || cJSON_IsObject(json)) && !json->child);
}

// NOLINTNEXTLINE(misc-no-recursion): our own JSON is a few levels deep
static void print_value(struct printer *printer, const cJSON *json, bool is_outermost)
{
    struct buffer *line = printer->line;
    bool is_object = cJSON_IsObject(json);
    if (cJSON_IsString(json)) {
        print_text(printer, json->valuestring);
    } else if (cJSON_IsNumber(json)) {
        print_number(line, json->valuedouble);
    } else if (!is_object && !cJSON_IsArray(json)) {
        buffer_append_text(line, cJSON_IsTrue(json)    ? "true"
                                 : cJSON_IsFalse(json) ? "false"
                                                       : "null");
    } else {
        size_t count = 0,
               most = is_outermost ? SIZE_MAX : printer->text_bytes / TEXT_BYTES_PER_ITEM;
        buffer_append_text(line, is_object ? "{" : "[");
        for (const cJSON *item = json->child; item; item = item->next) {
            if (is_object && is_empty(item))
                continue;
            buffer_append_text(line, count ? "," : "");
            if (count++ == most) {
                buffer_append_text(line, is_object ? "\"…\":\"…\"" : "\"…\"");
                printer->has_cut = true;
                break;
            }
            if (is_object) {
                print_text(printer, item->string);
                buffer_append_text(line, ":");
            }
            print_value(printer, item, false);
        }
        buffer_append_text(line, is_object ? "}" : "]");
    }
}

bool brief_json_write(const cJSON *json, size_t max_bytes, struct buffer *line)
{
    size_t start = line->size;
    for (size_t bytes = FIRST_TEXT_BYTES; bytes >= TEXT_BYTES_PER_ITEM / 2; bytes /= 2) {
        struct printer printer = {line, .text_bytes = bytes};
        print_value(&printer, json, true);
        if (line->size - start <= max_bytes)
            return printer.has_cut;
        buffer_truncate(line, start);
    }
    buffer_append_text(line, "{\"…\":\"…\"}");
    return true;
}
