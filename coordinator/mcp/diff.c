#include "mcp/tool.h"

#include "export/comparison.h"
#include "json/json.h"

// A side's own selector replaces the common one.
static struct arguments combine(struct arguments both, const struct arguments *own)
{
    if (own->given & TASK_SELECTORS)
        both.values[ARG_TASK] = both.values[ARG_KEY] = (struct argument_value){0};
    each_field(argument, own->given)
        both.values[argument] = own->values[argument];
    both.given |= own->given;
    return both;
}

bool diff_choose_sides(const struct arguments *arguments, bool has_two_runs,
                       struct arguments sides[2], bool is_the_rest[2], struct error *error)
{
    static const struct arguments none;
    const struct arguments *own[2];
    bool has_at = arguments->given & ARG(AT);
    for (int side = BEFORE; side <= AFTER; side++) {
        own[side] = arguments->values[ARG_A + side].side;
        own[side] = own[side] ? own[side] : &none;
        sides[side] = combine(*arguments, own[side]);
        if (has_at)
            sides[side].values[side == BEFORE ? ARG_TO : ARG_FROM] = arguments->values[ARG_AT];
        else if (has_two_runs && !(sides[side].given & ARG(RUN)))
            sides[side].values[ARG_RUN].number = side;
    }
    if (sides[BEFORE].values[ARG_RUN].number != sides[AFTER].values[ARG_RUN].number)
        return true;
    for (int side = BEFORE; side <= AFTER; side++)
        is_the_rest[side] =
            !(own[side]->given & PROCESS_SELECTORS) && own[!side]->given & PROCESS_SELECTORS;
    return has_at || (own[BEFORE]->given | own[AFTER]->given) & ~ARG(RUN) ||
           FAIL(error, "both sides are the same; give at, or selectors in a or b");
}

static void keep_fields(cJSON *from, const char *const *fields, cJSON *to)
{
    for (; *fields; fields++)
        cJSON_AddItemToObject(to, *fields, cJSON_DetachItemFromObject(from, *fields));
}

static void describe(struct comparison *comparison, struct answer *answer)
{
    static const char *const of_whole[] = {"per", "total", "step", "saved_seconds", NULL},
                             *const of_side[] = {"from_seconds", "to_seconds", "nodes_covered",
                                                 "peak_memory_bytes", NULL},
                             *const of_problem[] = {"status", "kind", "message", NULL};
    cJSON *json = comparison_to_json(comparison, 0), *problems = cJSON_CreateArray(), *finding;
    keep_fields(json, of_whole, answer->totals);
    keep_fields(cJSON_GetObjectItem(json, "a"), of_side,
                cJSON_AddObjectToObject(answer->totals, "a"));
    keep_fields(cJSON_GetObjectItem(json, "b"), of_side,
                cJSON_AddObjectToObject(answer->totals, "b"));
    cJSON_ArrayForEach(finding, json_field(json, "findings"))
        keep_fields(finding, of_problem, json_add_object(problems));
    answer_take_table(answer, "functions", cJSON_GetObjectItem(json, "functions"));
    answer_take_table(answer, "tasks", cJSON_GetObjectItem(json, "tasks"));
    answer_take_table(answer, "problems", problems);
    cJSON_Delete(problems);
    cJSON_Delete(json);
}

bool tool_diff(struct call *call, struct error *error)
{
    const struct arguments *arguments = &call->arguments;
    int basis = arguments->given & ARG(PER) ? (int)arguments->values[ARG_PER].number : ANY_BASIS;
    struct comparison comparison;
    bool is_sound =
        comparison_init(&comparison, call->profiles, basis, arguments->given & ARG(STATE), error);
    if (is_sound)
        describe(&comparison, &call->answer);
    comparison_fini(&comparison);
    return is_sound;
}
