#include "export/findings.h"

#include "common/text.h"
#include "json/json.h"

#include <string.h>
#include <sys/ioctl.h>

#define USUAL_COLUMNS 100
#define MIN_COLUMNS 40
#define INDENT "   "

static void add_parameter(struct buffer *link, const char *name, const char *value)
{
    buffer_format(link, "%s%s=", link->size ? "&" : "#", name);
    text_append_to_url(link, value, true);
}

// In the terms of page/view.js.
static void add_link(const struct finding *finding, cJSON *object)
{
    struct buffer link = {0};
    // Around a task that has only its group's name, others of that name would join in.
    bool has_key = finding->key && finding->task && !text_equal(finding->key, finding->task);
    double margin = finding->key && !has_key ? 0 : time_range_seconds(finding->when) / 20;
    if (finding->when.end_ns)
        buffer_format(&link, "#from=%.2f&to=%.2f",
                      MAX(seconds_from_ns(finding->when.start_ns) - margin, 0),
                      seconds_from_ns(finding->when.end_ns) + margin + 0.005);
    if (finding->node)
        add_parameter(&link, finding->pid ? "process" : "node", finding->node);
    if (finding->node && finding->pid)
        buffer_format(&link, ":%u", finding->pid);
    if (finding->task)
        add_parameter(&link, "task", finding->task);
    if (has_key)
        add_parameter(&link, "key", finding->key);
    if (!link.size && finding->function)
        add_parameter(&link, "search", finding->function);
    if (link.size && !text_equal(finding->kind, "coverage"))
        cJSON_AddStringToObject(object, "link", buffer_text(&link));
    buffer_fini(&link);
}

static void add_text(cJSON *object, const char *field, const char *text)
{
    if (text)
        cJSON_AddStringToObject(object, field, text);
}

cJSON *findings_to_json(const struct findings *findings)
{
    cJSON *array = cJSON_CreateArray();
    array_each(each, &findings->list) {
        const struct finding *finding = *each;
        cJSON *object = json_add_object(array);
        add_text(object, "kind", finding->kind);
        add_text(object, "message", finding->message);
        add_text(object, "detail", finding->detail);
        add_text(object, "advice", finding->advice);
        add_text(object, "severity", finding_is_a_problem(finding) ? "problem" : "note");
        if (finding->saving_seconds > 0)
            cJSON_AddNumberToObject(object, "saving_seconds", finding->saving_seconds);
        add_text(object, "job", finding->job);
        add_text(object, "node", finding->node);
        if (finding->pid)
            cJSON_AddNumberToObject(object, "pid", finding->pid);
        add_text(object, "task", finding->task);
        add_text(object, "key", finding->key);
        add_text(object, "function", finding->function);
        add_text(object, "file", finding->file);
        if (finding->line)
            cJSON_AddNumberToObject(object, "line", finding->line);
        if (finding->when.end_ns) {
            cJSON_AddNumberToObject(object, "from_seconds",
                                    seconds_from_ns(finding->when.start_ns));
            cJSON_AddNumberToObject(object, "to_seconds", seconds_from_ns(finding->when.end_ns));
        }
        add_link(finding, object);
        cJSON_AddItemToObject(object, "evidence", cJSON_Duplicate(finding->evidence, true));
    }
    return array;
}

static size_t count_columns(FILE *stream, bool is_a_report)
{
    struct winsize size = {0};
    ioctl(fileno(stream), TIOCGWINSZ, &size);
    return size.ws_col ? MAX(size.ws_col, MIN_COLUMNS) : is_a_report ? USUAL_COLUMNS : SIZE_MAX;
}

// Breaks it at spaces, and indents all but the first line.
static void print_paragraph(struct buffer *paragraph, size_t columns, FILE *stream)
{
    size_t used = 0;
    text_make_printable((char *)paragraph->bytes);
    for (const char *word = buffer_text(paragraph); *word;) {
        size_t spaces = strspn(word, " "), size = spaces + strcspn(word + spaces, " ");
        bool breaks = used > strlen(INDENT) && used + size > columns;
        word += breaks ? spaces : 0;
        size -= breaks ? spaces : 0;
        fprintf(stream, "%s%.*s", breaks ? "\n" INDENT : "", (int)size, word);
        used = size + (breaks ? strlen(INDENT) : used);
        word += size;
    }
    fputc('\n', stream);
    buffer_truncate(paragraph, 0);
}

static bool is_a_problem(const cJSON *finding)
{
    return text_equal(json_text(finding, "severity"), "problem");
}

void findings_print(const cJSON *findings, const char *page, bool is_a_report, FILE *stream)
{
    static const char *const parts[] = {"detail", "advice"};
    struct buffer text = {0};
    const cJSON *finding;
    size_t columns = count_columns(stream, is_a_report);
    bool is_among_notes = false;
    int number = 0;
    cJSON_ArrayForEach(finding, findings) {
        if (!is_among_notes && !is_a_problem(finding) &&
            !text_equal(json_text(finding, "kind"), "coverage")) {
            fputs(number ? "Notes:\n" : "No problem was found. Notes:\n", stream);
            is_among_notes = true;
        }
        buffer_format(&text, "%d. %s: %s", ++number, json_text(finding, "kind"),
                      json_text(finding, "message"));
        print_paragraph(&text, columns, stream);
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            if (*json_text(finding, parts[i])) {
                buffer_format(&text, INDENT "%s", json_text(finding, parts[i]));
                print_paragraph(&text, columns, stream);
            }
        }
        if (*page && *json_text(finding, "link")) {
            buffer_append_text(&text, INDENT "file://");
            text_append_to_url(&text, page, true);
            buffer_append_text(&text, json_text(finding, "link"));
            print_paragraph(&text, columns, stream);
        }
    }
    fputs(number ? "\n" : "", stream);
    buffer_fini(&text);
}
