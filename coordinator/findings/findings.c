#include "findings/rules.h"

#define MIN_SAMPLES 50
#define MIN_SECONDS 1.0
#define LINES_IN_EVIDENCE 3

static rule *const rules_of_the_survey[] = {
    find_memory,         find_stragglers,     find_slow_ranks,
    find_gil_contention, find_serialization,  find_idleness,
    find_gpu_starvation, find_cpu_starvation, find_hotspot,
};

struct finding *finding_add(struct analysis *analysis, const char *kind, double weight)
{
    struct findings *findings = analysis->findings;
    struct finding *finding = ARENA_NEW(&findings->arena, struct finding, 1);
    *finding =
        (struct finding){kind, "", weight, findings->list.count, .evidence = cJSON_CreateObject()};
    array_push(&findings->list, finding);
    return finding;
}

static const char *keep_string(struct analysis *analysis, uint32_t string)
{
    const char *text = dictionary_string(&analysis->profile->dictionary, string);
    return *text ? arena_text(&analysis->findings->arena, text) : NULL;
}

void finding_set_process(struct analysis *analysis, struct finding *finding, uint32_t process)
{
    const struct profile *profile = analysis->profile;
    finding->node = profile->nodes.items[profile->processes.items[process].node].name;
    finding->pid = profile->processes.items[process].row.pid;
}

void finding_set_line(struct analysis *analysis, struct finding *finding, struct top_line top)
{
    if (top.amount <= 0)
        return;
    struct frame frame = dictionary_frame(&analysis->profile->dictionary, top.site.frame);
    finding->task = keep_string(analysis, top.group);
    finding->function = keep_string(analysis, frame.function);
    finding->file = keep_string(analysis, frame.file);
    finding->line = top.site.is_own ? frame.line : 0;
}

void finding_add_figure(struct finding *finding, const char *name, double value)
{
    cJSON_AddNumberToObject(finding->evidence, name, value);
}

void finding_add_lines(struct analysis *analysis, struct finding *finding,
                       const struct line_sums *sums, const char *unit)
{
    const struct dictionary *dictionary = &analysis->profile->dictionary;
    struct top_line tops[LINES_IN_EVIDENCE];
    size_t count = line_sums_rank(sums, analysis->sites, COUNT_OF(tops), tops);
    cJSON *lines = cJSON_AddArrayToObject(finding->evidence, "lines");
    for (const struct top_line *top = tops; top < tops + count; top++) {
        struct frame frame = dictionary_frame(dictionary, top->site.frame);
        cJSON *line = cJSON_CreateObject();
        cJSON_AddItemToArray(lines, line);
        cJSON_AddStringToObject(line, "function", dictionary_string(dictionary, frame.function));
        cJSON_AddStringToObject(line, "file", dictionary_string(dictionary, frame.file));
        cJSON_AddNumberToObject(line, "line", top->site.is_own ? frame.line : 0);
        cJSON_AddNumberToObject(line, unit, top->amount);
    }
}

bool is_work(const struct analysis *analysis, const struct tally *tally)
{
    return survey_is_work(analysis->survey, tally, analysis->counts_waits);
}

bool is_enough(const struct analysis *analysis, double seconds)
{
    return seconds >= MAX(MIN_SECONDS, MIN_SAMPLES * analysis->tick_seconds);
}

// An agent may have slowed down, and the rate may have been set anew.
static double find_mean_tick(const struct profile *profile)
{
    double seconds = 0, ticks = 0;
    array_each(node, &profile->nodes) {
        seconds +=
            profile_selects_node(profile, node) ? seconds_from_ns(node->counts.stored_ns) : 0;
        ticks += profile_selects_node(profile, node) ? (double)node->counts.ticks : 0;
    }
    return seconds / MAX(ticks, 1);
}

struct visit {
    struct analysis *analysis;
    scale *weigh;
    const void *context;
    struct line_sums *sums;
};

static void cast_line_part(void *context, const struct observation *seen)
{
    struct visit *visit = context;
    struct tally tally = survey_classify(visit->analysis->survey, seen);
    double factor = visit->weigh(visit->analysis, &tally,
                                 (struct time_range){seen->start_ns, seen->end_ns}, visit->context);
    if (factor != 0)
        line_sums_add(visit->sums,
                      (struct line_part){tally.site, tally.group, factor * tally.seconds});
}

void revisit(struct analysis *analysis, uint32_t process, struct time_range time, scale *weigh,
             const void *context, struct line_sums *sums)
{
    struct visit visit = {analysis, weigh, context, sums};
    profile_revisit(analysis->survey->profile, process, time.start_ns, time.end_ns,
                    &(struct observers){&visit, true, .sample = cast_line_part});
}

static double sum_work(const struct analysis *analysis)
{
    double seconds = 0;
    array_each(tally, &analysis->survey->tallies)
        seconds += is_work(analysis, tally) ? tally->seconds : 0;
    return seconds;
}

static void apply_survey(struct analysis *analysis, struct survey *survey)
{
    analysis->survey = survey;
    analysis->sites = &survey->sites;
    analysis->tick_seconds = find_mean_tick(analysis->profile);
    analysis->counts_waits =
        !survey->has_workers &&
        sum_work(analysis) < time_range_seconds(analysis->coverage->whole) * 3 / 4;
    analysis->work_seconds = sum_work(analysis);
    for (size_t i = 0; i < COUNT_OF(rules_of_the_survey); i++)
        rules_of_the_survey[i](analysis);
}

static int by_weight(const void *a, const void *b)
{
    const struct finding *first = *(struct finding *const *)a,
                         *second = *(struct finding *const *)b;
    int order = COMPARE(second->weight, first->weight);
    return order ? order : COMPARE(first->number, second->number);
}

void findings_init(struct findings *findings, const struct profile *profile,
                   const struct coverage *coverage, struct survey *survey)
{
    *findings = (struct findings){0};
    struct analysis analysis = {findings, profile, .coverage = coverage};
    find_deaths(&analysis);
    find_gaps(&analysis);
    // The rules weigh states against each other, and the whole time.
    if (survey && !profile->was_cut_short && profile->selection.states == ALL_STATES)
        apply_survey(&analysis, survey);
    array_sort(&findings->list, by_weight);
}

void findings_fini(struct findings *findings)
{
    array_each(finding, &findings->list)
        cJSON_Delete((*finding)->evidence);
    array_fini(&findings->list);
    arena_fini(&findings->arena);
}
