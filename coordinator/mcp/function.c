#include "mcp/function.h"

#include "common/text.h"
#include "query/query.h"
#include "json/json.h"

#include <string.h>

// One row of the query's answer.
struct part {
    size_t row;
    double amount;
    bool is_waiting;
};

static void add_to_place(struct places *places, struct frame frame, struct part part, bool is_leaf)
{
    uint32_t index = intern_add(&places->frames, &frame, sizeof frame);
    array_extend_to(&places->list, index);
    struct place *place = &places->list.items[index];
    place->frame = frame;
    place->self += is_leaf ? part.amount : 0;
    if (place->last_row != part.row + 1) {
        place->total += part.amount;
        place->waiting += part.is_waiting ? part.amount : 0;
    }
    place->last_row = part.row + 1;
}

static int by_total(const void *a, const void *b)
{
    const struct place *first = a, *second = b;
    int order = COMPARE(second->total, first->total);
    return order ? order : memcmp(&first->frame, &second->frame, sizeof first->frame);
}

static bool matches_end(const char *pattern, const char *text, char separator)
{
    for (const char *end = text; end; end = strchr(end, separator), end += end != NULL)
        if (text_matches(pattern, end))
            return true;
    return false;
}

static struct frame top_frame(const struct dictionary *dictionary, uint32_t stack)
{
    return dictionary_frame(dictionary, dictionary_stack(dictionary, stack).frame);
}

static struct frame without_line(struct frame frame)
{
    return (struct frame){frame.function, frame.file, 0};
}

static struct part part_of(const struct function *function, const struct aggregate *sums,
                           size_t row)
{
    return (struct part){row, aggregate_get(sums, row, metric_specs[function->metric].field),
                         !state_is_running(aggregate_key(sums, row)[1])};
}

static void find_matches(struct function *function, const struct aggregate *sums, const char *name,
                         const char *file)
{
    const struct dictionary *dictionary = &function->profile->dictionary;
    struct map verdicts = {0}; // by function and file, plus 1
    for (size_t row = 0; row < sums->count; row++) {
        uint32_t leaf = *aggregate_key(sums, row);
        for (uint32_t stack = leaf; stack; stack = dictionary_stack(dictionary, stack).parent) {
            struct frame frame = without_line(top_frame(dictionary, stack));
            uint64_t key = (uint64_t)frame.function << 32 | frame.file;
            if (!map_get(&verdicts, key))
                map_put(
                    &verdicts, key,
                    1 + (matches_end(name, dictionary_string(dictionary, frame.function), '.') &&
                         (!file ||
                          matches_end(file, dictionary_string(dictionary, frame.file), '/'))));
            if (map_get(&verdicts, key) > 1)
                add_to_place(&function->matches, frame, part_of(function, sums, row),
                             stack == leaf);
        }
    }
    map_fini(&verdicts);
    array_sort(&function->matches.list, by_total);

    // Or there would be no way to ask for `run` beside a costlier `Job.run` of the same file.
    array_each(match, &function->matches.list) {
        if (text_equal(name, dictionary_string(dictionary, match->frame.function))) {
            struct place exact = *match, *first = function->matches.list.items;
            memmove(first + 1, first, (match - first) * sizeof *first);
            *first = exact;
            break;
        }
    }
}

static bool is_in(const struct function *function, struct frame frame)
{
    struct frame own = function->matches.list.items->frame;
    return frame.function == own.function && frame.file == own.file;
}

static void add_stack(struct function *function, uint32_t leaf, struct part part)
{
    const struct dictionary *dictionary = &function->profile->dictionary;
    struct frame callee = {0};
    for (uint32_t stack = leaf, parent; stack; stack = parent) {
        struct frame frame = top_frame(dictionary, stack);
        parent = dictionary_stack(dictionary, stack).parent;
        if (is_in(function, frame)) {
            add_to_place(&function->lines, frame, part, stack == leaf);
            if (parent)
                add_to_place(&function->callers, top_frame(dictionary, parent), part, false);
            if (stack != leaf)
                add_to_place(&function->callees,
                             (struct frame){callee.function, callee.file, frame.line}, part, false);
        }
        callee = frame;
    }
}

bool function_init(struct function *function, const struct call *call, struct error *error)
{
    const struct argument_value *values = call->arguments.values;
    *function = (struct function){*call->profiles, values[ARG_METRIC].number,
                                  .states = arguments_states(&call->arguments)};
    struct aggregate sums;
    query_run(function->profile,
              &(struct query){FACTS_SAMPLES, .filter.states = function->states,
                              .by = {BY_STACK, BY_STATE},
                              FIELD_BIT(metric_specs[function->metric].field)},
              &sums);
    find_matches(function, &sums, values[ARG_FUNCTION].text, values[ARG_FILE].text);
    for (size_t row = 0; function->matches.list.count && row < sums.count; row++)
        add_stack(function, *aggregate_key(&sums, row), part_of(function, &sums, row));
    aggregate_fini(&sums);
    array_sort(&function->callers.list, by_total);
    array_sort(&function->callees.list, by_total);
    array_sort(&function->lines.list, by_total);
    return profile_check(function->profile, error) &&
           (function->matches.list.count ||
            FAIL(error,
                 "no function '%.200s' has any %s in this selection; a pattern such as *load* "
                 "finds similar names",
                 values[ARG_FUNCTION].text,
                 function->metric == METRIC_TIME ? "samples" : "of this metric"));
}

void function_fini(struct function *function)
{
    struct places *all[] = {&function->matches, &function->callers, &function->lines,
                            &function->callees};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        intern_fini(&all[i]->frames);
        array_fini(&all[i]->list);
    }
}

bool function_is_on_stack(const struct function *function, uint32_t stack)
{
    const struct dictionary *dictionary = &function->profile->dictionary;
    while (stack && !is_in(function, top_frame(dictionary, stack)))
        stack = dictionary_stack(dictionary, stack).parent;
    return stack;
}

void function_add_amounts(const struct function *function, const struct place *place, cJSON *object)
{
    if (place->self > 0)
        json_add_amount(object, "self_", function->metric, place->self);
    json_add_amount(object, "total_", function->metric, place->total);
    if (function->metric == METRIC_TIME && place->waiting > 0)
        json_add_amount(object, "waiting_", function->metric, place->waiting);
}

static void describe_place(const struct function *function, const struct place *place,
                           const char *line_field, cJSON *object)
{
    const struct dictionary *dictionary = &function->profile->dictionary;
    struct frame frame = place->frame;
    cJSON_AddStringToObject(object, "name", dictionary_string(dictionary, frame.function));
    cJSON_AddStringToObject(object, "file", dictionary_string(dictionary, frame.file));
    json_add_number_or_null(object, line_field, frame.line,
                            frame.line && frame.line != NATIVE_LINE);
    function_add_amounts(function, place, object);
}

static void add_table(const struct function *function, const struct place *places, size_t count,
                      const char *name, const char *line_field, struct answer *answer)
{
    cJSON *rows = answer_add_table(answer, name, count);
    for (size_t i = answer->offset; i < answer_end(answer, count); i++)
        describe_place(function, &places[i], line_field, json_add_object(rows));
}

void function_describe(const struct function *function, struct answer *answer)
{
    const struct place *matches = function->matches.list.items;
    size_t others = function->matches.list.count - 1;
    describe_place(function, matches, "line", answer->totals);
    if (others) {
        add_table(function, matches + 1, others, "other_matches", "line", answer);
        answer_note(answer, "Other functions match too. To see one, give its whole name and file.");
    }
}

bool tool_calls(struct call *call, struct error *error)
{
    struct function function;
    bool is_found = function_init(&function, call, error);
    if (is_found) {
        add_table(&function, function.callers.list.items, function.callers.list.count, "callers",
                  "line", &call->answer);
        add_table(&function, function.callees.list.items, function.callees.list.count, "callees",
                  "called_at_line", &call->answer);
        function_describe(&function, &call->answer);
    }
    function_fini(&function);
    return is_found;
}
