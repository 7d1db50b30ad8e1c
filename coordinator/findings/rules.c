#include "findings/rules.h"

#include "common/text.h"

#include <ctype.h>

#define MIN_SAMPLES 50
#define MIN_SECONDS 1.0
#define LINES_IN_EVIDENCE 3

struct finding *finding_add(struct analysis *analysis, const char *kind, enum gravity gravity)
{
    struct findings *findings = analysis->findings;
    struct finding *finding = ARENA_NEW(&findings->arena, struct finding, 1);
    *finding = (struct finding){kind, "", .gravity = gravity, .number = findings->list.count,
                                .evidence = cJSON_CreateObject()};
    array_push(&findings->list, finding);
    return finding;
}

struct finding *finding_add_problem(struct analysis *analysis, const char *kind,
                                    double saving_seconds)
{
    struct finding *finding = finding_add(analysis, kind, GRAVITY_PROBLEM);
    finding->saving_seconds = MIN(saving_seconds, time_range_seconds(analysis->coverage->whole));
    return finding;
}

bool finding_is_a_problem(const struct finding *finding)
{
    return finding->gravity >= GRAVITY_PROBLEM;
}

struct finding *finding_of_kind(const struct analysis *analysis, const char *kind)
{
    const struct findings *findings = analysis->findings;
    for (size_t i = analysis->first_finding; i < findings->list.count; i++)
        if (text_equal(findings->list.items[i]->kind, kind))
            return findings->list.items[i];
    return NULL;
}

static const char *make_sentence(struct analysis *analysis, const char *clause)
{
    return say(analysis, "%c%s.", toupper((unsigned char)*clause), clause + 1);
}

void finding_advise(struct analysis *analysis, struct finding *finding, const char *advice)
{
    finding->advice = make_sentence(analysis, advice);
}

void finding_add_detail(struct analysis *analysis, struct finding *finding, const char *detail)
{
    detail = make_sentence(analysis, detail);
    finding->detail = finding->detail ? say(analysis, "%s %s", finding->detail, detail) : detail;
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

const char *text_of_line(const struct analysis *analysis, struct code_site site)
{
    return site.is_own ? source_lines_get(analysis->source, analysis->profile, site.frame) : "";
}

struct code_site site_of(const struct analysis *analysis, const struct tally *tally)
{
    return code_sites_get(analysis->sites, tally->site);
}

bool is_work(const struct analysis *analysis, const struct tally *tally)
{
    return tally_is_work(analysis->profile, tally, analysis->counts_waits);
}

double seconds_where(const struct analysis *analysis, tally_filter *is_chosen)
{
    double seconds = 0;
    array_each(tally, &analysis->stats->tallies)
        seconds += is_chosen(analysis, tally) ? tally->seconds : 0;
    return seconds;
}

double elapsed_where(const struct analysis *analysis, tally_filter *is_chosen)
{
    double elapsed = 0;
    array_each(tally, &analysis->stats->tallies)
        elapsed += is_chosen(analysis, tally) ? tally->elapsed : 0;
    return elapsed;
}

bool is_enough(const struct analysis *analysis, double seconds)
{
    return seconds >= MAX(MIN_SECONDS, MIN_SAMPLES * analysis->tick_seconds);
}

void weigh_process(struct analysis *analysis, uint32_t process, struct time_range time,
                   struct scale scale, struct line_sums *sums)
{
    struct query query = {
        FACTS_SAMPLES, {time, ONLY_PROCESS(process)}, {TALLY_LABELS}, .metrics = FIELD(WALL_NS)};
    if (scale.by_bucket)
        query = (struct query){FACTS_SAMPLES,
                               query.filter,
                               {TALLY_LABELS},
                               query.metrics,
                               analysis->stats->buckets,
                               BUCKETS,
                               may_be_rough(analysis->stats->buckets)};
    struct aggregate answer;
    query_run(analysis->profile, &query, &answer);
    for (size_t row = 0; row < answer.count; row++) {
        struct tally tally = tally_of(&answer, row);
        double seconds = scale.by_bucket ? 0 : tally.seconds,
               factor = scale.weigh(analysis, &tally, scale.context);
        for (int bucket = 0; scale.by_bucket && bucket < BUCKETS; bucket++)
            seconds += scale.by_bucket[bucket] *
                       aggregate_get_at(&answer, row, bucket, FIELD_WALL_NS) / SECOND;
        if (factor * seconds != 0)
            line_sums_add(sums, (struct line_part){tally.site, tally.group, factor * seconds});
    }
    aggregate_fini(&answer);
}

struct time_range bucket_time(const struct analysis *analysis, size_t bucket)
{
    return time_grid_slice(analysis->stats->buckets, (int64_t)bucket);
}
