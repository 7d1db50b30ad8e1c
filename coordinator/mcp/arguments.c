#include "mcp/arguments.h"

#include "common/parse.h"
#include "common/text.h"
#include "findings/comparison.h"
#include "query/ranking.h"

#include <inttypes.h>
#include <string.h>

#define MAX_TEXT_SIZE 4096
#define MAX_LIMIT 200

enum type {
    TEXT,
    NUMBER,
    CHOICE,
    MOMENT,
    SIDE
};

static const char *const run_names[] = {"first", "second", NULL};
static const char *const state_names[] = {"all", "running", "gil-wait", "blocked", NULL};
static const unsigned state_sets[] = {ALL_STATES, RUNNING_STATES, STATE_BIT(STATE_GIL_WAIT),
                                      BLOCKED_STATES};

static const struct spec {
    const char *name, *about;
    enum type type;
    const char *const *choices; // ends with NULL
    int64_t min, max;
} specs[ARG_COUNT] = {
    [ARG_FUNCTION] = {"function", "Its name, with or without its class", .type = TEXT},
    [ARG_FILE] = {"file", "The end of its path, if the name is not enough", .type = TEXT},
    [ARG_BY] = {"by", "What a row is; function by default", CHOICE, .choices = rank_by_names},
    [ARG_METRIC] = {"metric", "Time by default; memory is its growth", CHOICE,
                    .choices = metric_names},
    [ARG_STATE] = {"state", "Count only time in this state", CHOICE, .choices = state_names},
    [ARG_A] = {"a", "Selectors for the baseline alone", .type = SIDE},
    [ARG_B] = {"b", "Selectors for the other side alone", .type = SIDE},
    [ARG_AT] = {"at", "Compare the time before this with the time after", .type = MOMENT},
    [ARG_PER] = {"per", "What to take as equal on both sides", CHOICE, .choices = basis_names},
    [ARG_RUN] = {"run", "Which of the two runs", CHOICE, .choices = run_names},
    [ARG_JOB] = {"job", "A job's name or id, or a shell pattern", .type = TEXT},
    [ARG_RANK] = {"rank", "A rank, or a pattern", .type = TEXT},
    [ARG_NODE] = {"node", "A node's name, or a pattern", .type = TEXT},
    [ARG_PID] = {"pid", "A process", NUMBER, .min = 1, .max = INT32_MAX},
    [ARG_TASK] = {"task", "A group of tasks, or a pattern", .type = TEXT},
    [ARG_KEY] = {"key", "One task's key, or a pattern", .type = TEXT},
    [ARG_FROM] = {"from",
                  "90 (seconds from the start), -10m (from the end), 02:00, 2026-12-29T02:30Z",
                  .type = MOMENT},
    [ARG_TO] = {"to", "Like from", .type = MOMENT},
    [ARG_OFFSET] = {"offset", "Rows to skip", NUMBER, .max = INT32_MAX},
    [ARG_LIMIT] = {"limit", "Rows at most", NUMBER, .min = 1, .max = MAX_LIMIT},
};

static void list_choices(const struct spec *spec, struct buffer *text)
{
    for (const char *const *choice = spec->choices; *choice; choice++)
        buffer_format(text, "%s%s", choice == spec->choices ? "" : ", ", *choice);
}

// A choice such as label:KEY is no fixed word, so its list cannot be an enum.
static void describe_choices(const struct spec *spec, cJSON *schema)
{
    struct buffer text = {0};
    buffer_format(&text, "%s. One of ", spec->about);
    list_choices(spec, &text);
    if (strchr(buffer_text(&text), ':')) {
        cJSON_ReplaceItemInObject(schema, "description", cJSON_CreateString(buffer_text(&text)));
    } else {
        cJSON *list = cJSON_AddArrayToObject(schema, "enum");
        for (const char *const *choice = spec->choices; *choice; choice++)
            cJSON_AddItemToArray(list, cJSON_CreateString(*choice));
    }
    buffer_fini(&text);
}

// NOLINTNEXTLINE(misc-no-recursion): a side has no sides
cJSON *arguments_describe(unsigned taken)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "type", "object");
    cJSON *properties = cJSON_AddObjectToObject(object, "properties");
    each_field(argument, taken) {
        const struct spec *spec = &specs[argument];
        cJSON *schema =
            spec->type == SIDE ? arguments_describe(taken & SELECTORS) : cJSON_CreateObject();
        cJSON_AddItemToObject(properties, spec->name, schema);
        if (spec->type != SIDE)
            cJSON_AddStringToObject(schema, "type", spec->type == NUMBER ? "integer" : "string");
        cJSON_AddStringToObject(schema, "description", spec->about);
        if (spec->type == CHOICE)
            describe_choices(spec, schema);
    }
    if (taken & ARG(FUNCTION))
        cJSON_AddItemToObject(object, "required",
                              cJSON_CreateStringArray(&specs[ARG_FUNCTION].name, 1));
    cJSON_AddFalseToObject(object, "additionalProperties");
    return object;
}

static bool parse_choice(const struct spec *spec, struct argument_value *value, struct error *error)
{
    for (const char *choice; (choice = spec->choices[value->number]); value->number++) {
        size_t stem = strcspn(choice, ":") + 1; // with its colon, or its end
        if (strncmp(value->text, choice, stem) == 0) {
            value->text = choice[stem - 1] ? value->text + stem : NULL;
            return true;
        }
    }
    struct buffer list = {0};
    list_choices(spec, &list);
    error_format(error, "%s must be one of %s", spec->name, buffer_text(&list));
    buffer_fini(&list);
    return false;
}

// Assistants pass on the numbers of an answer as numbers, and quote numbers too, so both will do.
static bool parse_value(const struct spec *spec, const cJSON *json, struct arena *arena,
                        struct argument_value *value, struct error *error)
{
    value->text = cJSON_IsNumber(json) ? arena_format(arena, "%.15g", json->valuedouble)
                                       : cJSON_GetStringValue(json);
    if (!value->text || strlen(value->text) > MAX_TEXT_SIZE)
        return FAIL(error, "%s must be a number, or a text of at most %d bytes", spec->name,
                    MAX_TEXT_SIZE);
    if (spec->type == NUMBER && (!parse_integer(value->text, &value->number) ||
                                 value->number < spec->min || value->number > spec->max))
        return FAIL(error, "%s must be a whole number from %" PRId64 " to %" PRId64, spec->name,
                    spec->min, spec->max);
    if (spec->type == MOMENT && !moment_parse(value->text, &value->moment))
        return FAIL(error, "%s must be a time such as %s", spec->name, specs[ARG_FROM].about);
    return spec->type != CHOICE || parse_choice(spec, value, error);
}

static bool find_argument(const char *name, unsigned taken, enum argument *found,
                          struct error *error)
{
    each_field(argument, taken) {
        *found = argument;
        if (text_equal(name, specs[argument].name))
            return true;
    }
    error_format(error, "there is no argument '%.50s' here, only", name);
    each_field(argument, taken)
        error_format(error, "%s %s", error->text, specs[argument].name);
    return false;
}

static bool is_left_blank(const cJSON *json)
{
    return !json || cJSON_IsNull(json) || (cJSON_IsString(json) && !*json->valuestring);
}

// NOLINTNEXTLINE(misc-no-recursion): a side has no sides
bool arguments_parse(const cJSON *json, unsigned taken, struct arena *arena,
                     struct arguments *arguments, struct error *error)
{
    *arguments = (struct arguments){0};
    if (!is_left_blank(json) && !cJSON_IsObject(json))
        return FAIL(error, "%.50s must be an object", json->string);
    const cJSON *item;
    cJSON_ArrayForEach(item, json) {
        enum argument argument;
        if (!find_argument(item->string, taken, &argument, error))
            return false;
        if (is_left_blank(item))
            continue;
        struct arguments *side =
            specs[argument].type == SIDE ? ARENA_NEW(arena, struct arguments, 1) : NULL;
        arguments->given |= 1U << argument;
        arguments->values[argument] = (struct argument_value){.side = side};
        if (side ? !arguments_parse(item, taken & SELECTORS, arena, side, error)
                 : !parse_value(&specs[argument], item, arena, &arguments->values[argument], error))
            return false;
    }
    if ((arguments->given & TASK_SELECTORS) == TASK_SELECTORS)
        return FAIL(error, "give task or key, and not both");
    return !(taken & ~arguments->given & ARG(FUNCTION)) || FAIL(error, "function is missing");
}

static text_list as_list(struct argument_value *value)
{
    return (text_list){&value->text, .count = value->text != NULL};
}

struct selection arguments_select(struct arguments *arguments, const struct mcp_runs *runs)
{
    struct argument_value *values = arguments->values;
    struct selection selection = SELECT_EVERYTHING;
    selection.jobs = as_list(&values[ARG_JOB]);
    selection.ranks = as_list(&values[ARG_RANK]);
    selection.nodes = as_list(&values[ARG_NODE]);
    selection.pids = (integer_list){&values[ARG_PID].number, .count = values[ARG_PID].number > 0};
    selection.is_task_a_group = !values[ARG_KEY].text;
    selection.task = values[selection.is_task_a_group ? ARG_TASK : ARG_KEY].text;
    selection.from = values[ARG_FROM].moment;
    selection.to = values[ARG_TO].moment;
    selection.own = runs->own;
    return selection;
}

unsigned arguments_states(const struct arguments *arguments)
{
    return arguments->given & ARG(STATE) ? state_sets[arguments->values[ARG_STATE].number] : 0;
}

const char *arguments_name_states(unsigned states)
{
    size_t choice = COUNT_OF(state_sets) - 1;
    while (choice && state_sets[choice] != states)
        choice--;
    return state_names[choice];
}
