// What slows every step of a training job, or else that nothing does.
#include "findings/training.h"
#include <string.h>

#define MIN_STEPS 5
#define MIN_DATA_SHARE 0.3
#define MIN_OVERHEAD_SHARE 0.35
#define MIN_WAITING_SHARE 0.6
#define MIN_COMPILING_SHARE 0.1
#define MIN_COMPILING_SECONDS 0.5
#define MIN_RECOMPILATIONS 3
#define BUSY_GPU 0.8

static int by_amount(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static double median_of(const struct training *training,
                        double (*measure)(const struct rank_steps *rank))
{
    size_t count = training->steps.ranks.count;
    double *amounts = allocate(count, sizeof *amounts);
    for (size_t i = 0; i < count; i++)
        amounts[i] = measure(&training->steps.ranks.items[i]);
    array_sort_items(amounts, count, sizeof *amounts, by_amount);
    double median = amounts[(count - 1) / 2];
    free(amounts);
    return median;
}

static double seconds_of(const struct rank_steps *rank)
{
    return rank->seconds;
}

static double data_share_of(const struct rank_steps *rank)
{
    return rank->phase_seconds[PHASE_DATA] / MAX(time_range_seconds(rank->time), 1e-9);
}

static double waiting_share_of(const struct rank_steps *rank)
{
    return rank->waiting_seconds / MAX(time_range_seconds(rank->time), 1e-9);
}

// The most that a rank used of one, or 0.
static double gpu_use(const struct training *training)
{
    double most = 0;
    array_each(sum, &training->analysis->profile->counters)
        if (sum->gauge == WIRE__GAUGE__GPU_USE && sum->process != WHOLE_NODE)
            most = MAX(most, (double)sum->mean / PER_MILLE);
    return most;
}

// Where a mean rank's time in those phases is.
static struct culprit locate(struct training *training, unsigned phases)
{
    struct profile *profile = training->analysis->profile;
    step_parts parts = {0};
    array_each(rank, &training->steps.ranks)
        array_each(part, &rank->parts) {
            // A trace of the rest tells the loop's own function from those that it calls.
            bool is_wanted = phases & 1U << code_sites_of_stack(&profile->sites, part->stack).phase;
            array_push(&parts, *part);
            array_last(&parts)->seconds *=
                is_wanted ? 1 / (double)training->steps.ranks.count : -1e-9;
        }
    struct culprit culprit = culprit_find(profile, &parts);
    array_fini(&parts);
    return culprit;
}

static const char *say_all_ranks(struct training *training)
{
    return training->steps.ranks.count > 1
               ? say(training->analysis, "each of the %zu ranks", training->steps.ranks.count)
               : say_rank(training, training->steps.ranks.items);
}

static void report_for_all(struct training *training, const char *kind, struct culprit culprit,
                           double seconds, const char *verb)
{
    const struct rank_steps *first = training->steps.ranks.items,
                            *only = training->steps.ranks.count == 1 ? first : NULL;
    struct finding *finding = training_add_finding(training, kind, only, &culprit, seconds);
    if (!finding)
        return;
    finding->when = first->time;
    finding->message =
        say(training->analysis, "%s %s for %.0f%% of %s (%s a step), %s", say_all_ranks(training),
            verb, 100 * seconds / training->seconds, say_steps(training, first, first->time),
            say_seconds(training->analysis, seconds / (double)first->count),
            culprit.seconds > 0 ? say_cause(training, finding, &culprit, only, first->time)
                                : "in many places");
    finding_advise(training->analysis, finding, advise_on(&culprit));
}

// While a GPU is kept busy, what its host does between launches costs nothing.
void find_data_wait(struct training *training)
{
    double share = median_of(training, data_share_of);
    if (share < MIN_DATA_SHARE || gpu_use(training) >= BUSY_GPU ||
        !is_enough(training->analysis, share * training->seconds))
        return;
    struct culprit culprit = locate(training, 1U << PHASE_DATA);
    culprit.phase = PHASE_DATA;
    report_for_all(training, "data-wait", culprit, share * training->seconds,
                   state_is_running(culprit.state) ? "loads data itself, and not in loader workers,"
                                                   : "waits for data");
}

void find_step_overhead(struct training *training)
{
    // A model that is not made of modules has no forward phase to tell from the rest.
    if (!training->steps.ranks.items->phase_seconds[PHASE_FORWARD] || gpu_use(training) >= BUSY_GPU)
        return;
    struct culprit culprit = locate(training, 1U << PHASE_OTHER | 1U << PHASE_CHECKPOINT);
    if (culprit.seconds >= MIN_OVERHEAD_SHARE * training->seconds &&
        is_enough(training->analysis, culprit.seconds))
        report_for_all(training, "step-overhead", culprit, culprit.seconds,
                       "works outside the model");
}

// With a GPU, a host that waits may as well be waiting for that.
static void find_slow_exchange(struct training *training)
{
    struct analysis *analysis = training->analysis;
    const struct rank_steps *first = training->steps.ranks.items;
    double least = 1;
    array_each(rank, &training->steps.ranks)
        least = MIN(least, waiting_share_of(rank));
    double seconds = least * training->seconds;
    if (training->steps.ranks.count < 2 || least < MIN_WAITING_SHARE || gpu_use(training) > 0 ||
        training->saving_seconds > seconds / 2 || !is_enough(analysis, seconds))
        return;
    step_parts waits = {0};
    step_parts_add(&waits, &first->parts, 1);
    array_each(part, &waits)
        part->is_waiting = !part->is_waiting;
    struct culprit culprit = culprit_find(analysis->profile, &waits);
    array_fini(&waits);
    struct finding *finding =
        training_add_finding(training, "communication", NULL, &culprit, seconds);
    if (!finding)
        return;
    finding_advise(analysis, finding, "exchange less or less often, or check the network");
    finding->message =
        say(analysis,
            "%s waits for the others for at least %.0f%% of the time of %s%s, and no sampled "
            "rank is slower than the rest",
            say_all_ranks(training), 100 * least, say_steps(training, first, first->time),
            culprit.seconds > 0 ? say(analysis, ", in %s", say_place(training, &culprit)) : "");
}

// Of one function in one process.
struct recompilation {
    const struct compilation *first;
    size_t count;
    struct time_range time, middles; // the second is surely within their steps
};

static struct recompilation find_most_compiled(const struct steps *steps)
{
    struct intern keys = {0};
    ARRAY(struct recompilation) all = {0};
    struct recompilation most = {0};
    array_each(compilation, &steps->compilations) {
        uint64_t key[] = {compilation->process, compilation->function};
        uint32_t index = intern_add(&keys, key, sizeof key);
        array_extend_to(&all, index);
        struct recompilation *each = &all.items[index];
        each->first = each->first ? each->first : compilation;
        time_range_include(&each->time, compilation->time);
        int64_t middle_ns = (compilation->time.start_ns + compilation->time.end_ns) / 2;
        time_range_include(&each->middles, (struct time_range){middle_ns, middle_ns + 1});
        most = ++each->count > most.count ? *each : most;
    }
    intern_fini(&keys);
    array_fini(&all);
    return most;
}

// PyTorch wraps a built-in module in a function of its own.
static const char *say_compiled(struct analysis *analysis, uint32_t string)
{
    const char *name = say_string(analysis, string), *local = strstr(name, "<locals>.");
    return strstr(name, "wrap") ? "the model" : local ? local + strlen("<locals>.") : name;
}

void find_recompilation(struct training *training)
{
    struct analysis *analysis = training->analysis;
    struct profile *profile = analysis->profile;
    struct recompilation most = find_most_compiled(&training->steps);
    if (most.count < MIN_RECOMPILATIONS)
        return;
    uint32_t process = most.first->process;
    struct aggregate sums;
    step_parts parts = {0};
    query_run(profile,
              &(struct query){FACTS_SAMPLES,
                              {most.time, ONLY_PROCESS(process)},
                              {BY_PROCESS, STEP_PART_LABELS},
                              .metrics = FIELD(WALL_NS)},
              &sums);
    for (size_t row = 0; row < sums.count; row++) {
        struct step_part part = step_part_of(profile, &sums, row);
        if (code_sites_of_stack(&profile->sites, part.stack).phase == PHASE_COMPILE)
            array_push(&parts, part);
    }
    struct culprit culprit = culprit_find(profile, &parts);
    aggregate_fini(&sums);
    array_fini(&parts);

    const struct rank_steps *rank = NULL;
    array_each(each, &training->steps.ranks)
        rank = each->process == process ? each : rank;
    double before = training->seconds;
    training->seconds = MAX(before, time_range_seconds(most.time));
    training->seconds =
        rank ? training->seconds : time_range_seconds(profile->processes.items[process].seen);
    // The first time is the price of compiling at all.
    double seconds = culprit.total_seconds,
           saving_seconds = seconds - MIN(time_range_seconds(most.first->time), seconds);
    struct finding *finding =
        saving_seconds >= MIN_COMPILING_SHARE * training->seconds &&
                seconds >= MIN_COMPILING_SECONDS
            ? training_add_finding(training, "recompile", rank, &culprit, saving_seconds)
            : NULL;
    if (finding) {
        finding_set_process(analysis, finding, process);
        finding_add_figure(finding, "count", (double)most.count);
        finding->when = most.time;
        finding->message = say(
            analysis, "%s compiles %s %zu times%s%s, which takes %s",
            rank ? say_rank(training, rank) : say_process(analysis, process),
            say_compiled(analysis, most.first->name), most.count,
            culprit.seconds > 0 ? say(analysis, ", from %s", say_place(training, &culprit)) : "",
            rank ? say(analysis, " in %s", say_steps(training, rank, most.middles)) : "",
            say_seconds(analysis, seconds));
        finding_add_detail(analysis, finding, "it recompiles for each new shape or constant");
        finding_advise(analysis, finding,
                       "pad the inputs to a few shapes, or compile for dynamic ones");
    }
    training->seconds = before;
}

static void describe_steps(struct training *training)
{
    struct analysis *analysis = training->analysis;
    const struct rank_steps *first = training->steps.ranks.items;
    double by_phase[PHASE_COUNT] = {0}, seconds = 0;
    array_each(rank, &training->steps.ranks)
        for (int phase = 0; phase < PHASE_COUNT; phase++) {
            by_phase[phase] += rank->phase_seconds[phase];
            seconds += rank->phase_seconds[phase];
        }
    const char *phases = "";
    for (const enum phase *phase = phases_as_shown; phase < phases_as_shown + PHASE_COUNT; phase++)
        if (by_phase[*phase] > seconds / 50)
            phases = say(analysis, "%s%s %s %.0f%%", phases, *phases ? "," : ":",
                         phase_names[*phase], 100 * by_phase[*phase] / seconds);
    struct finding *finding = finding_add(analysis, "training", GRAVITY_NOTE);
    finding->rank_seconds = time_range_seconds(analysis->coverage->whole);
    finding->when = first->time;
    finding->message =
        say(analysis, "nothing was found to hold up training; %s made %lld steps of %s%s",
            say_all_ranks(training), (long long)first->count,
            say_seconds(analysis, first->median_seconds), phases);
    finding_add_figure(finding, "steps", (double)first->count);
    finding_add_figure(finding, "median_seconds", first->median_seconds);
}

static bool shows_a_phase(const struct analysis *analysis)
{
    array_each(tally, &analysis->stats->tallies)
        if (code_sites_get(analysis->sites, tally->site).phase != PHASE_OTHER)
            return true;
    return false;
}

void find_training(struct analysis *analysis)
{
    // The most particular first, since a cause is named only once.
    static training_rule *const rules[] = {find_slowdown,  find_stalls,        find_data_wait,
                                           find_slow_rank, find_step_overhead, find_slow_exchange};
    if (!shows_a_phase(analysis))
        return;
    struct training training = {.analysis = analysis};
    steps_init(&training.steps, analysis->profile);
    int64_t most_steps = 0;
    array_each(rank, &training.steps.ranks)
        most_steps = MAX(most_steps, rank->count);
    training.seconds = most_steps ? median_of(&training, seconds_of) : 0;
    find_recompilation(&training);
    if (most_steps >= MIN_STEPS && is_enough(analysis, training.seconds)) {
        analysis->trainers = training.steps.ranks.count;
        steps_load_phases(&training.steps);
        for (size_t i = 0; i < COUNT_OF(rules); i++)
            rules[i](&training);
        if (!training.saving_seconds && !analysis->has_hung)
            describe_steps(&training);
    }
    analysis->is_mostly_steps =
        training.saving_seconds > 0 ||
        (analysis->trainers && training.seconds > analysis->job_seconds / 2);
    steps_fini(&training.steps);
    map_fini(&training.explained);
}
