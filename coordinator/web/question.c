#include "web/question.h"

#include "common/parse.h"
#include "common/text.h"

#include <ctype.h>
#include <string.h>

static void decode(char *text)
{
    char *to = text;
    for (const char *at = text; *at; at++) {
        bool is_escape =
            *at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        *to++ = (char)(is_escape    ? strtol((char[]){at[1], at[2], 0}, NULL, 16)
                       : *at == '+' ? ' '
                                    : *at);
        at += is_escape ? 2 : 0;
    }
    *to = 0;
}

// Selections take shell patterns, and the page means names.
static const char *as_pattern(struct question *question, const char *name)
{
    char *pattern = arena_allocate(&question->arena, 2 * strlen(name) + 1, 1), *to = pattern;
    for (; *name; name++) {
        if (strchr("*?[\\", *name))
            *to++ = '\\';
        *to++ = *name;
    }
    *to = 0;
    return pattern;
}

static bool take_part(struct question *question, const char *name)
{
    for (int bit = 0; dataset_part_names[bit]; bit++) {
        if (text_equal(name, dataset_part_names[bit])) {
            question->parts |= 1U << bit;
            return true;
        }
    }
    return false;
}

static bool take_number(struct question *question, const char *key, const char *value)
{
    struct selection *selection = &question->selection;
    int64_t number;
    if (!parse_integer(value, &number) || number < 0)
        return false;
    int64_t time_ns = MIN(number, MAX_TIME_NS / MICROSECOND) * MICROSECOND;
    if (text_equal(key, "from"))
        selection->from_ns = MAX(selection->from_ns, time_ns);
    else if (text_equal(key, "to"))
        selection->to_ns = MIN(selection->to_ns, time_ns);
    else if (text_equal(key, "a-from"))
        question->earlier.start_ns = time_ns;
    else if (text_equal(key, "a-to"))
        question->earlier.end_ns = time_ns;
    else if (text_equal(key, "pid"))
        array_push(&selection->pids, number);
    else
        return text_equal(key, "ticket"); // which is for the viewer
    return true;
}

static bool take(struct question *question, const char *key, const char *value)
{
    struct selection *selection = &question->selection;
    text_list *list = text_equal(key, "node")    ? &selection->nodes
                      : text_equal(key, "job")   ? &selection->jobs
                      : text_equal(key, "rank")  ? &selection->ranks
                      : text_equal(key, "label") ? &selection->labels
                                                 : NULL;
    selection->is_task_a_group |= text_equal(key, "group");
    if (list)
        array_push(list, as_pattern(question, value));
    else if (text_equal(key, "task") || text_equal(key, "group"))
        selection->task = as_pattern(question, value);
    else if (text_equal(key, "file"))
        question->file = value;
    else if (text_equal(key, "run"))
        question->run = text_equal(value, "a") ? BEFORE : AFTER;
    else if (text_equal(key, "part") && text_equal(value, "comparison"))
        question->compares = true;
    else
        return text_equal(key, "part") ? take_part(question, value)
                                       : take_number(question, key, value);
    return true;
}

#define ADD_ALL(list, others) \
    array_each(other, others) \
    array_push(list, *other)

// What the page chooses is among what it was given, so it can stand in its place.
static void add_given(struct selection *selection, const struct selection *given)
{
    ADD_ALL(&selection->labels, &given->labels);
    if (!selection->nodes.count)
        ADD_ALL(&selection->nodes, &given->nodes);
    if (!selection->pids.count)
        ADD_ALL(&selection->pids, &given->pids);
    if (!selection->jobs.count)
        ADD_ALL(&selection->jobs, &given->jobs);
    if (!selection->ranks.count)
        ADD_ALL(&selection->ranks, &given->ranks);
}

bool question_parse(const char *query, const struct selection *given, struct question *question,
                    struct error *error)
{
    *question = (struct question){.run = AFTER, .selection = *given};
    struct selection *selection = &question->selection;
    selection->nodes = selection->labels = selection->jobs = selection->ranks = (text_list){0};
    selection->pids = (integer_list){0};
    char *text = (char *)arena_text(&question->arena, query), *rest = NULL;
    for (char *pair = strtok_r(text, "&", &rest); pair; pair = strtok_r(NULL, "&", &rest)) {
        char *key = strsep(&pair, "=");
        if (pair)
            decode(pair);
        if (!pair || !take(question, key, pair))
            return FAIL(error, "the request's '%.40s' is not understood", key);
    }
    selection->to_ns = MAX(selection->to_ns, selection->from_ns);
    add_given(selection, given);
    return true;
}

void question_fini(struct question *question)
{
    array_fini(&question->selection.nodes);
    array_fini(&question->selection.pids);
    array_fini(&question->selection.labels);
    array_fini(&question->selection.jobs);
    array_fini(&question->selection.ranks);
    arena_fini(&question->arena);
}
