#include "findings/comparison.h"

#include "common/file.h"
#include "common/text.h"
#include "query/steps.h"

#include <math.h>
#include <string.h>

#define SIGMAS 3
#define MIN_SHARE_OF_WHOLE 0.01
#define MIN_SHARE_OF_ITSELF 0.05
#define MIN_TASKS 5
#define MIN_TICKS 3
#define MIN_COUNTABLE_SHARE 0.8
#define SEVERAL UINT32_MAX

const char *const basis_names[] = {"run", "task", "second", NULL};

// One kind of task on one side.
struct measure {
    struct worker_task_stats sum;
    bool is_countable; // its tasks are many, and long enough for the samples to show each
};

struct pair {
    struct measure sides[2];
};

struct builder {
    struct comparison *comparison;
    struct intern groups, functions, later_frames;
    ARRAY(struct pair) measures; // as the comparison's tasks
    struct map files[2];         // from a function's name to its file + 1, or SEVERAL; all ours
    struct map later_files;      // from a file to what AFTER calls it, + 1
    struct map stacks[2];        // from theirs to an index + 1
    struct map stack_indexes;
    double factor; // that makes BEFORE as large as AFTER, where no count of tasks does
};

double change_seconds(const struct change *change)
{
    return change->seconds[AFTER] - change->seconds[BEFORE];
}

double change_noise_seconds(const struct change *change)
{
    return SIGMAS * sqrt(change->variance);
}

bool change_is_large(const struct comparison *comparison, const struct change *change)
{
    double seconds = fabs(change_seconds(change));
    return seconds >= MIN_SHARE_OF_WHOLE * comparison->whole.seconds[BEFORE] &&
           seconds >= MIN_SHARE_OF_ITSELF * change->seconds[BEFORE];
}

bool change_is_real(const struct comparison *comparison, const struct change *change)
{
    return change_is_large(comparison, change) &&
           fabs(change_seconds(change)) > change_noise_seconds(change);
}

static const struct dictionary *dictionary_of(const struct builder *builder, int side)
{
    return &builder->comparison->sides[side].stats.profile->dictionary;
}

static uint32_t find_group(struct builder *builder, int side, uint32_t group)
{
    struct comparison *comparison = builder->comparison;
    const char *name = dictionary_string(dictionary_of(builder, side), group);
    uint32_t index = intern_add_text(&builder->groups, name);
    if (index == comparison->tasks.count)
        array_push(
            &comparison->tasks,
            (struct change){.name = arena_text(&comparison->texts, *name ? name : "[no task]")});
    array_extend_to(&builder->measures, index);
    return index;
}

static void measure_tasks(struct builder *builder, int side)
{
    const struct run_stats *stats = &builder->comparison->sides[side].stats;
    array_each(worker, &stats->workers) {
        uint32_t index = find_group(builder, side, worker->group);
        struct measure *measure = &builder->measures.items[index].sides[side];
        worker_task_stats_add(&measure->sum, worker);
        measure->is_countable =
            measure->sum.count >= MIN_TASKS &&
            measure->sum.seconds >= (double)measure->sum.count * MIN_TICKS *
                                        seconds_from_ns(stats->profile->run.nominal_period_ns);
        builder->comparison->tasks.items[index].tasks[side] = measure->sum.count;
    }
}

static bool is_countable(const struct pair *pair)
{
    return pair->sides[BEFORE].is_countable && pair->sides[AFTER].is_countable;
}

static double ratio_of_counts(const struct pair *pair)
{
    return (double)pair->sides[AFTER].sum.count / (double)pair->sides[BEFORE].sum.count;
}

static double sum_work(const struct diff_input *side)
{
    double seconds = 0;
    array_each(cell, &side->cells)
        seconds += diff_input_counts(side, &cell->tally) ? cell->tally.seconds : 0;
    return seconds;
}

static bool is_whole_job(const struct diff_input *side)
{
    const struct profile *profile = side->stats.profile;
    struct time_range whole = profile->job_time.end_ns
                                  ? profile->job_time
                                  : (struct time_range){0, profile->run.length_ns};
    return side->has_ended && time_range_contains(profile_range(profile), whole) &&
           profile->run.forgotten_ns <= whole.start_ns;
}

static bool are_different_jobs(const struct profile *a, const struct profile *b)
{
    return a->run.id != b->run.id ||
           (a->selection.jobs.count == 1 && b->selection.jobs.count == 1 &&
            !text_equal(*a->selection.jobs.items, *b->selection.jobs.items));
}

static bool choose_basis(struct builder *builder, int wanted, struct error *error)
{
    struct comparison *comparison = builder->comparison;
    const struct diff_input *before = &comparison->sides[BEFORE],
                            *after = &comparison->sides[AFTER];
    if (before->process_seconds <= 0 || after->process_seconds <= 0)
        return FAIL(
            error,
            "%s has no samples of the job's own code; check its selectors, or try --state all",
            before->process_seconds <= 0 ? "A" : "B");
    double countable[2] = {0}, scaled = 0;
    array_each(pair, &builder->measures) {
        if (is_countable(pair)) {
            countable[BEFORE] += pair->sides[BEFORE].sum.seconds;
            countable[AFTER] += pair->sides[AFTER].sum.seconds;
            scaled += pair->sides[BEFORE].sum.seconds * ratio_of_counts(pair);
        }
    }
    bool are_two_jobs = are_different_jobs(before->stats.profile, after->stats.profile) &&
                        is_whole_job(before) && is_whole_job(after);
    bool are_tasks = countable[BEFORE] >= MIN_COUNTABLE_SHARE * sum_work(before) ||
                     countable[AFTER] >= MIN_COUNTABLE_SHARE * sum_work(after);
    comparison->basis = wanted != ANY_BASIS ? (enum basis)wanted
                        : are_two_jobs      ? PER_RUN
                        : are_tasks         ? PER_TASK
                                            : PER_SECOND;
    if (comparison->basis == PER_TASK && scaled <= 0)
        return FAIL(
            error,
            "--per task needs a kind of task that ran %d times on each side, for %d ticks each",
            MIN_TASKS, MIN_TICKS);
    builder->factor = comparison->basis == PER_TASK
                          ? scaled / countable[BEFORE]
                          : after->process_seconds / before->process_seconds;
    return true;
}

// The same code is seldom in the same folder twice.
static struct frame plain_frame(struct builder *builder, int side, uint32_t id)
{
    const struct dictionary *theirs = dictionary_of(builder, side);
    struct dictionary *ours = &builder->comparison->dictionary;
    struct frame frame = dictionary_frame(theirs, id);
    const char *path = dictionary_string(theirs, frame.file);
    uint32_t function = dictionary_add_string(ours, dictionary_string(theirs, frame.function));
    return (struct frame){function,
                          dictionary_add_string(ours, text_ends_with(path, "/__init__.py")
                                                          ? path_shorten(path)
                                                          : path_basename(path)),
                          0};
}

static void list_files(struct builder *builder, int side)
{
    for (uint32_t id = 0; id < intern_count(&dictionary_of(builder, side)->frames); id++) {
        struct frame frame = plain_frame(builder, side, id);
        uint64_t known = map_get(&builder->files[side], frame.function);
        map_put(&builder->files[side], frame.function,
                !known || known == frame.file + 1 ? frame.file + 1 : SEVERAL);
        if (side == AFTER) {
            intern_add(&builder->later_frames, &frame, sizeof frame);
            map_put(&builder->later_files, frame.file, frame.file + 1);
        }
    }
}

// A name that each side has in just one file is one function. Gives its later file + 1, or 0.
static uint64_t only_file(const struct builder *builder, uint32_t function)
{
    uint64_t later = map_get(&builder->files[AFTER], function);
    return later != SEVERAL && map_get(&builder->files[BEFORE], function) != SEVERAL ? later : 0;
}

// A file that is gone has the name of the one where such a function went. That matches the names
// which many files share, like <module>.
static void find_renamed_files(struct builder *builder)
{
    for (uint32_t id = 0; id < intern_count(&dictionary_of(builder, BEFORE)->frames); id++) {
        struct frame frame = plain_frame(builder, BEFORE, id);
        uint64_t later = only_file(builder, frame.function);
        if (later && !map_get(&builder->later_files, frame.file))
            map_put(&builder->later_files, frame.file, later);
    }
}

static uint32_t find_frame(struct builder *builder, int side, uint32_t id)
{
    struct frame frame = plain_frame(builder, side, id);
    uint64_t later = only_file(builder, frame.function);
    later = later ? later : map_get(&builder->later_files, frame.file);
    struct frame renamed = {frame.function, later - 1, 0};
    uint32_t found;
    if (later && intern_find(&builder->later_frames, &renamed, sizeof renamed, &found))
        frame = renamed;
    return dictionary_add_frame(&builder->comparison->dictionary, frame);
}

static void add_to_stack(struct builder *builder, int side, uint32_t their_stack, double seconds)
{
    struct comparison *comparison = builder->comparison;
    if (!map_get(&builder->stacks[side], their_stack)) {
        uint32_t frames[MAX_STACK_DEPTH], stack = EMPTY_STACK;
        size_t depth = dictionary_unwind(dictionary_of(builder, side), their_stack, frames);
        for (size_t i = 0; i < depth; i++)
            stack =
                dictionary_add_stack(&comparison->dictionary,
                                     (struct stack){stack, find_frame(builder, side, frames[i])});
        if (!map_get(&builder->stack_indexes, stack)) {
            array_push(&comparison->stacks, (struct changed_stack){.stack = stack});
            map_put(&builder->stack_indexes, stack, comparison->stacks.count);
        }
        map_put(&builder->stacks[side], their_stack, map_get(&builder->stack_indexes, stack));
    }
    comparison->stacks.items[map_get(&builder->stacks[side], their_stack) - 1].seconds[side] +=
        seconds;
}

static struct change *find_function(struct builder *builder, int side, uint32_t site)
{
    struct comparison *comparison = builder->comparison;
    uint32_t id = find_frame(
        builder, side, code_sites_get(&comparison->sides[side].stats.profile->sites, site).frame);
    uint32_t index = intern_add(&builder->functions, &id, sizeof id);
    struct frame frame = dictionary_frame(&comparison->dictionary, id);
    if (index == comparison->functions.count)
        array_push(&comparison->functions,
                   (struct change){
                       arena_text(&comparison->texts,
                                  dictionary_string(&comparison->dictionary, frame.function)),
                       .file = arena_text(&comparison->texts,
                                          dictionary_string(&comparison->dictionary, frame.file))});
    return &comparison->functions.items[index];
}

static void add_cell(struct builder *builder, int side, const struct cell *cell)
{
    struct comparison *comparison = builder->comparison;
    uint32_t group = find_group(builder, side, cell->tally.group);
    const struct pair *pair = &builder->measures.items[group];
    bool is_per_task = comparison->basis == PER_TASK && is_countable(pair);
    double factor = comparison->basis == PER_RUN
                        ? cell->whole_seconds / MAX(cell->tally.seconds, 1e-9)
                    : side == AFTER ? 1
                    : is_per_task   ? ratio_of_counts(pair)
                                    : builder->factor;
    double seconds = factor * cell->tally.seconds;
    // Tasks differ, and each side has only some of them. A cell bears its share of that doubt.
    const struct worker_task_stats *sum = &pair->sides[side].sum;
    double doubt = is_per_task ? worker_task_stats_variance_of_mean(sum) *
                                     pow((double)sum->count * factor, 2) * cell->tally.seconds /
                                     sum->seconds
                               : 0;
    struct change *changes[] = {find_function(builder, side, cell->tally.site),
                                &comparison->tasks.items[group], &comparison->whole};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        changes[i]->seconds[side] += seconds;
        changes[i]->variance +=
            doubt + factor * factor * (i ? cell->task_variance : cell->function_variance);
    }
    add_to_stack(builder, side, cell->stack, seconds);
}

static int by_change(const void *a, const void *b)
{
    const struct change *first = a, *second = b;
    int order = COMPARE(fabs(change_seconds(second)), fabs(change_seconds(first)));
    return order ? order : strcmp(first->name, second->name);
}

static double measure_step(const struct diff_input *side)
{
    struct profile *profile = side->stats.profile;
    struct steps steps = {0};
    array_each(cell, &side->cells)
        if (!steps.profile && code_sites_get(&profile->sites, cell->tally.site).phase)
            steps_init(&steps, profile);
    double seconds = steps_median_seconds(&steps);
    steps_fini(&steps);
    return seconds;
}

bool comparison_init(struct comparison *comparison, struct profile *profiles[2], int basis,
                     bool takes_all, struct error *error)
{
    *comparison = (struct comparison){.whole.name = "all"};
    dictionary_init(&comparison->dictionary);
    struct builder builder = {.comparison = comparison};
    bool is_sound = true;
    for (int side = BEFORE; side <= AFTER; side++) {
        diff_input_init(&comparison->sides[side], profiles[side], takes_all);
        comparison->step_seconds[side] = measure_step(&comparison->sides[side]);
        is_sound = is_sound && profile_check(profiles[side], error);
        measure_tasks(&builder, side);
        list_files(&builder, side);
    }
    find_renamed_files(&builder);
    is_sound = is_sound && choose_basis(&builder, basis, error);
    for (int side = BEFORE; is_sound && side <= AFTER; side++)
        array_each(cell, &comparison->sides[side].cells)
            if (diff_input_counts(&comparison->sides[side], &cell->tally))
                add_cell(&builder, side, cell);
    if (!comparison->sides[BEFORE].stats.workers.count &&
        !comparison->sides[AFTER].stats.workers.count)
        comparison->tasks.count = 0;
    array_sort(&comparison->tasks, by_change);
    array_sort(&comparison->functions, by_change);

    for (int side = BEFORE; side <= AFTER; side++) {
        map_fini(&builder.files[side]);
        map_fini(&builder.stacks[side]);
    }
    map_fini(&builder.later_files);
    map_fini(&builder.stack_indexes);
    intern_fini(&builder.groups);
    intern_fini(&builder.functions);
    intern_fini(&builder.later_frames);
    array_fini(&builder.measures);
    return is_sound;
}

void comparison_fini(struct comparison *comparison)
{
    diff_input_fini(&comparison->sides[BEFORE]);
    diff_input_fini(&comparison->sides[AFTER]);
    array_fini(&comparison->tasks);
    array_fini(&comparison->functions);
    array_fini(&comparison->stacks);
    dictionary_fini(&comparison->dictionary);
    arena_fini(&comparison->texts);
}
