// A function's text, as an agent captured it. No file outside the recording is ever read.
#include "mcp/function.h"

#include "common/text.h"
#include "query/catalog.h"
#include "query/query.h"
#include "json/json.h"

#include <string.h>

#define CONTEXT_LINES 2
#define COSTLIEST_LINES 5

struct versions {
    const char *path;
    ARRAY(struct source) list; // without their texts
    bool do_differ;
};

static void add_version(void *context, const struct source *source)
{
    struct versions *versions = context;
    if (!text_equal(source->path, versions->path))
        return;
    array_push(&versions->list, (struct source){source->node, source->pid, .text = source->text,
                                                .has_changed = source->has_changed});
    versions->do_differ |= source->text != versions->list.items->text;
}

// Its own version, or else its node's; or null.
static const struct source *version_of(const struct versions *versions, int64_t node, uint32_t pid)
{
    const struct source *found = NULL;
    array_each(source, &versions->list)
        if (source->node == node && (source->pid == pid || (!source->pid && !found)))
            found = source;
    return found;
}

// The one in which the function took most time. Sets whether it also ran in another.
static const struct source *choose_version(const struct function *function,
                                           const struct versions *versions, bool *is_mixed)
{
    struct profile *profile = function->profile;
    struct aggregate sums;
    struct map microseconds = {0}, by_process = {0}; // the first is by text
    const struct source *best = NULL;
    query_run(profile, &(struct query){FACTS_SAMPLES, .by = {BY_STACK, BY_PROCESS}, FIELD(WALL_NS)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        const uint32_t *key = aggregate_key(&sums, row);
        if (function_is_on_stack(function, key[0]))
            map_put(&by_process, key[1],
                    map_get(&by_process, key[1]) + 1 +
                        aggregate_integer(&sums, row, FIELD_WALL_NS) / MICROSECOND);
    }
    array_each(process, &profile->processes) {
        uint64_t spent = map_get(&by_process, process - profile->processes.items);
        const struct source *source =
            spent ? version_of(versions, profile->nodes.items[process->node].id, process->row.pid)
                  : NULL;
        if (!source)
            continue;
        map_put(&microseconds, source->text, map_get(&microseconds, source->text) + spent);
        if (!best || map_get(&microseconds, source->text) > map_get(&microseconds, best->text))
            best = source;
    }
    *is_mixed = microseconds.count != 1;
    map_fini(&microseconds);
    map_fini(&by_process);
    aggregate_fini(&sums);
    // Old sums do not say which process they are of.
    array_each(source, &versions->list)
        if (!best && profile_find_node(profile, source->node))
            best = source;
    return best ? best : versions->list.items;
}

static void read_text(const struct function *function, struct answer *answer, struct buffer *text)
{
    const struct profile *profile = function->profile;
    struct versions versions = {
        .path = dictionary_string(&profile->dictionary, function->matches.list.items->frame.file)};
    catalog_read_sources(profile, add_version, &versions);
    bool is_mixed = false;
    const struct source *source =
        versions.do_differ ? choose_version(function, &versions, &is_mixed) : versions.list.items;
    if (source)
        catalog_read_source_text(profile, source->text, text);
    if (!text->size)
        answer_note(answer,
                    "The recording has no source of this file, so lines have only numbers.");
    if (source && source->has_changed)
        answer_note(answer,
                    "The file had changed since it was loaded, so its lines may have moved.");
    if (is_mixed)
        answer_note(answer, "Several versions of this file ran, and the costs may be of another "
                            "than this. Select a job, node or pid to see one.");
    array_fini(&versions.list);
}

// The first is empty, so that a line's number is its index.
static void split_lines(struct buffer *text, text_list *lines)
{
    array_push(lines, "");
    for (char *rest = (char *)text->bytes, *line; (line = strsep(&rest, "\n"));) {
        line[strcspn(line, "\r")] = 0;
        array_push(lines, line);
    }
}

static size_t indentation(const char *line)
{
    return strspn(line, " \t");
}

static bool is_blank(const char *line)
{
    return !line[indentation(line)];
}

static bool defines(const char *line, const char *qualified_name)
{
    const char *dot = strrchr(qualified_name, '.'), *name = dot ? dot + 1 : qualified_name;
    line += indentation(line);
    line += text_starts_with(line, "async ") ? strlen("async ") : 0;
    return text_starts_with(line, "def ") && text_starts_with(line + strlen("def "), name) &&
           strcspn(line + strlen("def "), " ([") == strlen(name);
}

// Lines that were not captured are blank, so what follows two blank ones may be anything.
static bool goes_on(const text_list *lines, size_t number, size_t depth)
{
    const char *line = lines->items[number];
    return is_blank(line) ? !is_blank(lines->items[number - 1])
                          : indentation(line) > depth || line[indentation(line)] == ')';
}

// Marks the definition that holds a sampled line. A module or lambda has none, and gets the lines
// next to it.
static void mark_around(const text_list *lines, const char *name, size_t sampled, bool *is_shown)
{
    size_t first = sampled, last = sampled;
    while (first && !defines(lines->items[first], name))
        first--;
    if (first) {
        while (last + 1 < lines->count &&
               goes_on(lines, last + 1, indentation(lines->items[first])))
            last++;
    } else {
        first = sampled > CONTEXT_LINES ? sampled - CONTEXT_LINES : 1;
        last = MIN(sampled + CONTEXT_LINES, lines->count - 1);
    }
    for (size_t line = first; line <= last; line++)
        is_shown[line] = !is_blank(lines->items[line]);
}

static int by_number(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

// In order: those that were sampled, and those of the text around them.
static void choose_lines(const struct function *function, const text_list *lines,
                         number_list *numbers)
{
    const char *name = dictionary_string(&function->profile->dictionary,
                                         function->matches.list.items->frame.function);
    bool *is_shown = allocate(lines->count, sizeof *is_shown);
    array_each(place, &function->lines.list)
        if (place->frame.line && place->frame.line < lines->count)
            mark_around(lines, name, place->frame.line, is_shown);
    array_each(place, &function->lines.list)
        if (place->frame.line != NATIVE_LINE &&
            (place->frame.line >= lines->count || !is_shown[place->frame.line]))
            array_push(numbers, place->frame.line);
    for (uint32_t line = 0; line < lines->count; line++)
        if (is_shown[line])
            array_push(numbers, line);
    array_sort(numbers, by_number);
    free(is_shown);
}

static void add_lines(const struct function *function, const text_list *lines,
                      struct answer *answer)
{
    number_list numbers = {0};
    choose_lines(function, lines, &numbers);
    cJSON *rows = answer_add_table(answer, "lines", numbers.count);
    for (size_t i = answer->offset; i < answer_end(answer, numbers.count); i++) {
        uint32_t line = numbers.items[i];
        cJSON *row = json_add_object(rows);
        cJSON_AddNumberToObject(row, "line", line);
        cJSON_AddStringToObject(row, "text", line < lines->count ? lines->items[line] : "");
        array_each(place, &function->lines.list)
            if (place->frame.line == line)
                function_add_amounts(function, place, row);
    }
    array_fini(&numbers);
}

bool tool_source(struct call *call, struct error *error)
{
    struct function function;
    struct buffer text = {0};
    text_list lines = {0};
    bool is_found = function_init(&function, call, error);
    if (is_found) {
        read_text(&function, &call->answer, &text);
        split_lines(&text, &lines);
        add_lines(&function, &lines, &call->answer);
        function_describe(&function, &call->answer);
        // They may be on a later page.
        cJSON *costliest = cJSON_AddArrayToObject(call->answer.totals, "costliest_lines");
        array_each(place, &function.lines.list)
            if (place - function.lines.list.items < COSTLIEST_LINES &&
                place->frame.line != NATIVE_LINE)
                cJSON_AddItemToArray(costliest, cJSON_CreateNumber(place->frame.line));
    }
    array_fini(&lines);
    buffer_fini(&text);
    function_fini(&function);
    return is_found;
}
