#include "diagnosis/rules.h"

#define MIN_SAMPLES 50
#define MIN_SECONDS 1.0
#define LINES_IN_EVIDENCE 3

static rule *const rules_of_the_survey[] = {
    find_memory,         find_stragglers,     find_slow_ranks,
    find_gil_contention, find_serialization,  find_idleness,
    find_gpu_starvation, find_cpu_starvation, find_hotspot,
};

struct finding *finding_add(struct inquiry *inquiry, const char *kind, double weight)
{
    struct findings *findings = inquiry->findings;
    struct finding *finding = ARENA_NEW(&findings->arena, struct finding, 1);
    *finding =
        (struct finding){kind, "", weight, findings->list.count, .evidence = cJSON_CreateObject()};
    array_push(&findings->list, finding);
    return finding;
}

static const char *keep_string(struct inquiry *inquiry, uint32_t string)
{
    const char *text = dictionary_string(&inquiry->profile->dictionary, string);
    return *text ? arena_text(&inquiry->findings->arena, text) : NULL;
}

void finding_set_process(struct inquiry *inquiry, struct finding *finding, uint32_t process)
{
    const struct profile *profile = inquiry->profile;
    finding->node = profile->nodes.items[profile->processes.items[process].node].name;
    finding->pid = profile->processes.items[process].row.pid;
}

void finding_set_line(struct inquiry *inquiry, struct finding *finding, struct winner winner)
{
    if (winner.amount <= 0)
        return;
    struct frame frame = dictionary_frame(&inquiry->profile->dictionary, winner.place.frame);
    finding->task = keep_string(inquiry, winner.group);
    finding->function = keep_string(inquiry, frame.function);
    finding->file = keep_string(inquiry, frame.file);
    finding->line = winner.place.is_own ? frame.line : 0;
}

void finding_add_figure(struct finding *finding, const char *name, double value)
{
    cJSON_AddNumberToObject(finding->evidence, name, value);
}

void finding_add_lines(struct inquiry *inquiry, struct finding *finding,
                       const struct ballot *ballot, const char *unit)
{
    const struct dictionary *dictionary = &inquiry->profile->dictionary;
    struct winner winners[LINES_IN_EVIDENCE];
    size_t count = ballot_count(ballot, inquiry->places, COUNT_OF(winners), winners);
    cJSON *lines = cJSON_AddArrayToObject(finding->evidence, "lines");
    for (const struct winner *winner = winners; winner < winners + count; winner++) {
        struct frame frame = dictionary_frame(dictionary, winner->place.frame);
        cJSON *line = cJSON_CreateObject();
        cJSON_AddItemToArray(lines, line);
        cJSON_AddStringToObject(line, "function", dictionary_string(dictionary, frame.function));
        cJSON_AddStringToObject(line, "file", dictionary_string(dictionary, frame.file));
        cJSON_AddNumberToObject(line, "line", winner->place.is_own ? frame.line : 0);
        cJSON_AddNumberToObject(line, unit, winner->amount);
    }
}

bool is_work(const struct inquiry *inquiry, const struct tally *tally)
{
    return survey_is_work(inquiry->survey, tally, inquiry->counts_waits);
}

bool is_enough(const struct inquiry *inquiry, double seconds)
{
    return seconds >= MAX(MIN_SECONDS, MIN_SAMPLES * inquiry->tick_seconds);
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
    struct inquiry *inquiry;
    scale *weigh;
    const void *context;
    struct ballot *ballot;
};

static void cast_vote(void *context, const struct observation *seen)
{
    struct visit *visit = context;
    struct tally tally = survey_classify(visit->inquiry->survey, seen);
    double factor = visit->weigh(visit->inquiry, &tally,
                                 (struct stretch){seen->start_ns, seen->end_ns}, visit->context);
    if (factor != 0)
        ballot_add(visit->ballot, (struct vote){tally.place, tally.group, factor * tally.seconds});
}

void revisit(struct inquiry *inquiry, uint32_t process, struct stretch time, scale *weigh,
             const void *context, struct ballot *ballot)
{
    struct visit visit = {inquiry, weigh, context, ballot};
    profile_revisit(inquiry->survey->profile, process, time.start_ns, time.end_ns,
                    &(struct observers){&visit, true, .sample = cast_vote});
}

static double sum_work(const struct inquiry *inquiry)
{
    double seconds = 0;
    array_each(tally, &inquiry->survey->tallies)
        seconds += is_work(inquiry, tally) ? tally->seconds : 0;
    return seconds;
}

static void apply_survey(struct inquiry *inquiry, struct survey *survey)
{
    inquiry->survey = survey;
    inquiry->places = &survey->places;
    inquiry->tick_seconds = find_mean_tick(inquiry->profile);
    inquiry->counts_waits = !survey->has_workers &&
                            sum_work(inquiry) < stretch_seconds(inquiry->coverage->whole) * 3 / 4;
    inquiry->work_seconds = sum_work(inquiry);
    for (size_t i = 0; i < COUNT_OF(rules_of_the_survey); i++)
        rules_of_the_survey[i](inquiry);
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
    struct inquiry inquiry = {findings, profile, .coverage = coverage};
    find_deaths(&inquiry);
    find_omissions(&inquiry);
    // The rules weigh states against each other, and the whole time.
    if (survey && !profile->was_cut_short && profile->selection.states == ALL_STATES)
        apply_survey(&inquiry, survey);
    array_sort(&findings->list, by_weight);
}

void findings_fini(struct findings *findings)
{
    array_each(finding, &findings->list)
        cJSON_Delete((*finding)->evidence);
    array_fini(&findings->list);
    arena_fini(&findings->arena);
}
