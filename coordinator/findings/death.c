// Processes that were killed, or that ended within a task.
#include "findings/rules.h"

#include "common/text.h"
#include "query/deaths.h"

#include <signal.h>
#include <string.h>

#define DEATHS_SHOWN 3

// From "function (file:line)". False for a marker or native code.
static bool add_frame(struct dictionary *dictionary, char *text, uint32_t *stack)
{
    char *open = strstr(text, " ("), *colon = strrchr(text, ':');
    if (!open || colon < open)
        return false;
    *open = *colon = 0;
    struct frame frame = {dictionary_add_string(dictionary, text),
                          dictionary_add_string(dictionary, open + 2),
                          strtoul(colon + 1, NULL, 10)};
    *stack = dictionary_add_stack(dictionary,
                                  (struct stack){*stack, dictionary_add_frame(dictionary, frame)});
    return true;
}

// To the innermost of the job's own frames, or else of any.
static void set_line(struct analysis *analysis, struct finding *finding, const char *last_stack)
{
    struct dictionary dictionary;
    struct stack_classes classes = {&dictionary, .rules = &analysis->profile->rules};
    dictionary_init(&dictionary);
    cJSON *frames = cJSON_AddArrayToObject(finding->evidence, "stack");
    uint32_t stack = EMPTY_STACK;
    char *lines = text_duplicate(last_stack), *rest;
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        cJSON_AddItemToArray(frames, cJSON_CreateString(line));
        add_frame(&dictionary, line, &stack);
    }
    uint32_t own = stack_classes_find(&classes, stack).own;
    if (stack) {
        struct frame frame =
            dictionary_frame(&dictionary, dictionary_stack(&dictionary, own ? own : stack).frame);
        finding->function = say(analysis, "%s", dictionary_string(&dictionary, frame.function));
        finding->file = say(analysis, "%s", dictionary_string(&dictionary, frame.file));
        finding->line = frame.line;
    }
    free(lines);
    stack_classes_fini(&classes);
    dictionary_fini(&dictionary);
}

static const char *advise(const struct death *death)
{
    if (death->cause == WIRE__CAUSE__OUT_OF_MEMORY)
        return "hold less at once, run fewer tasks on the node, or raise its limit";
    if (death->cause != WIRE__CAUSE__SIGNALLED)
        return "its log should say why";
    return death->code == SIGKILL
               ? "see whether the framework's memory monitor, or a scheduler, killed it"
               : "native code has crashed there, and PYTHONFAULTHANDLER=1 shows more next time";
}

static void report(struct analysis *analysis, const struct death *death, size_t more)
{
    const struct last_stack *last = death->stack_count ? death->stacks : NULL;
    struct finding *finding = finding_add(analysis, "death", WEIGHT_OF_DEATH);
    finding->node = profile_find_node(analysis->profile, death->node)->name;
    finding->pid = death->process.pid;
    finding->when =
        (struct time_range){MAX(death->time_ns - 5 * SECOND, 0), MAX(death->time_ns, 1)};
    finding->key = last && *last->task ? say(analysis, "%s", last->task) : NULL;
    set_line(analysis, finding, last ? last->stack : "");

    struct buffer text = {0};
    death_describe(death, &text);
    if (finding->function)
        buffer_format(&text, ", last seen in %.200s (%.200s:%u)", finding->function,
                      path_shorten(finding->file), finding->line);
    if (more)
        buffer_format(&text, ", and %zu more died, which summary.json lists", more);
    finding->message =
        say(analysis, "node %.255s lost %s; %s", finding->node, buffer_text(&text), advise(death));
    buffer_fini(&text);
    cJSON_AddStringToObject(finding->evidence, "cause", cause_name(death->cause));
    finding_add_figure(finding, "memory_bytes", (double)death->resident_kib * KIB);
    if (death->limit_kib)
        finding_add_figure(finding, "limit_bytes", (double)death->limit_kib * KIB);
}

// A task that kills its worker is retried, and kills the next.
static bool is_alike(const struct death *a, const struct death *b)
{
    return a->cause == b->cause && a->code == b->code && a->stack_count && b->stack_count &&
           text_equal(a->stacks->stack, b->stacks->stack);
}

void find_deaths(struct analysis *analysis)
{
    struct deaths deaths;
    const struct death *shown[DEATHS_SHOWN];
    size_t more[DEATHS_SHOWN] = {0}, count = 0;
    deaths_init(&deaths, analysis->profile);
    array_each(death, &deaths.list) {
        if (!death_is_alarming(death))
            continue;
        size_t i = 0;
        while (i < count && !is_alike(shown[i], death))
            i++;
        if (i == count && count < DEATHS_SHOWN)
            shown[count++] = death;
        else
            more[MIN(i, DEATHS_SHOWN - 1)]++;
    }
    for (size_t i = 0; i < count; i++)
        report(analysis, shown[i], more[i]);
    deaths_fini(&deaths);
}
