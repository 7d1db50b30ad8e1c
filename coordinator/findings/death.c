// Processes that were killed, or that ended within a task.
#include "findings/rules.h"

#include "common/text.h"
#include "findings/killer.h"
#include "findings/memory_facts.h"

#include <signal.h>
#include <string.h>

#define DEATHS_SHOWN 3
#define MAX_KILLERS_SOUGHT 32

struct loss {
    const struct death *death;
    bool is_for_memory, has_killer; // the second is another than the kernel
    struct killing killing;
    size_t more; // that died alike
};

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
    char *lines = text_duplicate(last_stack), *rest = NULL;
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

static const char *advise(const struct loss *loss)
{
    const struct death *death = loss->death;
    if (loss->is_for_memory)
        return "hold less at once, as with smaller pieces or fewer tasks at a time, or raise the "
               "limit";
    if (death->cause != WIRE__CAUSE__SIGNALLED)
        return "its log should say why";
    return death->code == SIGKILL
               ? "see whether a scheduler, or a person, killed it"
               : "native code has crashed there, and PYTHONFAULTHANDLER=1 shows more next time";
}

static void describe_killing(struct analysis *analysis, const struct loss *loss,
                             struct buffer *text)
{
    static const char *const users[] = {"it had", "its job had", "the node had"};
    const struct death *death = loss->death;
    const struct memory_limit *limit = &loss->killing.limit;
    death_describe_process(death, text);
    buffer_format(text, ": killed for memory by %s, as %s %s against %s of %s", limit->killer,
                  users[limit->scope], say_memory(analysis, loss->killing.used_kib), limit->name,
                  say_memory(analysis, (double)limit->kib));
    if (limit->share < 1)
        buffer_format(text, ", of which it may use %.0f%%", 100 * limit->share);
    if (death->stack_count && *death->stacks->task)
        buffer_format(text, ", in task %.200s", death->stacks->task);
}

static void describe_last_census(struct analysis *analysis, const struct death *death,
                                 struct finding *finding, struct buffer *text)
{
    struct census_list list;
    census_list_init(&list, analysis->profile);
    const struct census_series *series =
        census_list_find(&list, death->node, death->process.pid, death->process.start_ticks);
    const struct census_row *row = series ? &series->rows[series->count - 1] : NULL;
    const Wire__Census__Holder *holder =
        row && 2 * row->private_bytes / (int64_t)KIB > death->resident_kib
            ? find_main_holder(census_list_read(&list, analysis->profile, row))
            : NULL;
    if (holder) {
        buffer_format(text, "; %s earlier it had %s",
                      say_seconds(analysis, seconds_from_ns(MAX(death->time_ns - row->time_ns, 0))),
                      say_holder(analysis, holder));
        finding_set_holder(finding, holder);
    }
    census_list_fini(&list);
}

static void report(struct analysis *analysis, const struct loss *loss)
{
    const struct death *death = loss->death;
    const struct last_stack last =
        death->stack_count ? *death->stacks : (struct last_stack){.task = "", .stack = ""};
    struct finding *finding = finding_add(analysis, "death", GRAVITY_DEATH);
    finding->node = profile_find_node(analysis->profile, death->node)->name;
    finding->pid = death->process.pid;
    finding->when =
        (struct time_range){MAX(death->time_ns - 5 * SECOND, 0), MAX(death->time_ns, 1)};
    finding->key = *last.task ? say(analysis, "%s", last.task) : NULL;
    set_line(analysis, finding, last.stack);

    struct buffer text = {0};
    if (loss->has_killer)
        describe_killing(analysis, loss, &text);
    else
        death_describe(death, &text);
    if (finding->function)
        buffer_format(&text, ", last seen in %.200s (%.200s:%u)", finding->function,
                      path_shorten(finding->file), finding->line);
    if (loss->more)
        buffer_format(&text, ", and %zu more died, which summary.json lists", loss->more);
    if (loss->is_for_memory || death->code == SIGKILL)
        describe_last_census(analysis, death, finding, &text);
    finding->message = say(analysis, "node %.255s lost %s", finding->node, buffer_text(&text));
    finding_advise(analysis, finding, advise(loss));
    buffer_fini(&text);
    cJSON_AddStringToObject(finding->evidence, "cause", cause_name(death->cause));
    finding_add_figure(finding, "memory_bytes", (double)death->resident_kib * KIB);
    if (loss->has_killer)
        cJSON_AddStringToObject(finding->evidence, "killer", loss->killing.limit.killer);
    if (loss->has_killer || death->limit_kib)
        finding_add_figure(finding, "limit_bytes",
                           (double)(loss->has_killer ? loss->killing.limit.kib : death->limit_kib) *
                               KIB);
}

// A task that kills its worker is retried, and kills the next.
static bool is_alike(const struct loss *first, const struct loss *second)
{
    const struct death *a = first->death, *b = second->death;
    if (!a->stack_count || !b->stack_count || first->is_for_memory != second->is_for_memory)
        return false;
    return (first->is_for_memory && *a->stacks->task &&
            text_equal(a->stacks->task, b->stacks->task)) ||
           (a->cause == b->cause && a->code == b->code &&
            text_equal(a->stacks->stack, b->stacks->stack));
}

void find_deaths(struct analysis *analysis)
{
    struct deaths deaths;
    struct loss shown[DEATHS_SHOWN];
    size_t count = 0, sought = 0;
    deaths_init(&deaths, analysis->profile);
    array_each(death, &deaths.list) {
        struct loss loss = {.death = death};
        loss.has_killer = killer_is_possible(death) && sought++ < MAX_KILLERS_SOUGHT &&
                          killer_find(analysis->profile, death, &loss.killing);
        loss.is_for_memory = loss.has_killer || death->cause == WIRE__CAUSE__OUT_OF_MEMORY;
        if (!loss.has_killer && !death_is_alarming(death))
            continue;
        size_t i = 0;
        while (i < count && !is_alike(&shown[i], &loss))
            i++;
        if (i == count && count < DEATHS_SHOWN)
            shown[count++] = loss;
        else
            shown[MIN(i, DEATHS_SHOWN - 1)].more++;
    }
    for (size_t i = 0; i < count; i++)
        report(analysis, &shown[i]);
    deaths_fini(&deaths);
}
