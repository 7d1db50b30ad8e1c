// A training job's ranks, and what each did in each of its steps.
//
// The steps of one rank cut the time into columns, since others may number theirs differently. Many
// steps share a column if the job has more of them than the page can show.
#include "export/page/writer.h"
#include "export/steps.h"

#include <math.h>

#define SLOWEST_STEPS 10
#define MAX_COLUMNS 240
#define MAX_CELLS 120000
#define MIN_COLUMNS 30
#define SLICES_IN_A_COLUMN 16
#define MAX_CELLS_READ 500000

struct column {
    const struct step *first, *last;
    struct time_range time;
    double phase_seconds[PHASE_COUNT]; // of all ranks
    double seconds, own_seconds;       // of the rank in hand; the second not waiting for others
};

struct step_grid {
    struct profile *profile;
    ARRAY(struct column) columns;
    struct query query; // whose slices are shared out among the columns
};

// Of the job with the most ranks, the one that has the most steps.
static const struct rank_steps *choose_reference(const struct steps *steps, size_t *rank_count)
{
    const struct rank_steps *best = NULL, *longest = NULL;
    size_t count = 0; // of this job so far
    array_each(rank, &steps->ranks) {
        bool is_first = !longest || rank->job != longest->job;
        longest = is_first || rank->count > longest->count ? rank : longest;
        count = is_first ? 1 : count + 1;
        if (!best || count > *rank_count) {
            best = longest;
            *rank_count = count;
        }
    }
    return best;
}

static void cut_columns(struct step_grid *grid, const struct rank_steps *reference, size_t ranks)
{
    size_t steps = reference->steps.count,
           count = MIN(steps, CLAMP(MAX_CELLS / MAX(ranks, 1), MIN_COLUMNS, MAX_COLUMNS));
    size_t slices =
        dataset_afford_slices(grid->profile, reference->time,
                              MIN(count * SLICES_IN_A_COLUMN, MAX_CELLS_READ / ranks + 2 * count));
    count = MIN(count, slices);
    for (size_t i = 0; i < count; i++) {
        const struct step *first = &reference->steps.items[i * steps / count],
                          *last = &reference->steps.items[(i + 1) * steps / count - 1];
        array_push(&grid->columns,
                   (struct column){first, last, .time = {first->time.start_ns, last->time.end_ns}});
    }
    grid->query = (struct query){FACTS_SAMPLES, .by = {BY_THREAD, STEP_PART_LABELS}, FIELD(WALL_NS),
                                 time_grid_cover(reference->time, slices), slices};
}

static void add_part(struct step_grid *grid, const struct aggregate *sums, size_t row)
{
    struct step_part part = step_part_of(grid->profile, sums, row);
    enum phase phase = code_sites_phase(&grid->profile->sites, part.stack);
    struct time_grid slices = grid->query.grid;
    array_each(column, &grid->columns) {
        double seconds = 0;
        for (int64_t slice = time_grid_find(slices, column->time.start_ns);
             slice <= time_grid_find(slices, column->time.end_ns - 1); slice++)
            seconds += aggregate_get_at(sums, row, slice, FIELD_WALL_NS) / (double)slices.step_ns *
                       time_range_overlap_seconds(time_grid_slice(slices, slice), column->time);
        column->phase_seconds[phase] += seconds;
        column->seconds += seconds;
        column->own_seconds += part.is_waiting ? 0 : seconds;
    }
}

// In each column, the thousandths of its time in which it did not wait; or -1 if it was not seen.
static void write_rank(struct writer *writer, struct step_grid *grid, const struct steps *steps,
                       const struct rank_steps *rank)
{
    struct aggregate sums;
    grid->query.filter = (struct filter){ONLY_PROCESS(rank->process)};
    query_run(grid->profile, &grid->query, &sums);
    for (size_t row = 0; row < sums.count; row++)
        if (steps_find_rank(steps, *aggregate_key(&sums, row)) == rank)
            add_part(grid, &sums, row);
    aggregate_fini(&sums);
    ADD_NUMBERS(writer, rank - steps->ranks.items, rank->tid);
    array_each(column, &grid->columns) {
        ADD_NUMBERS(writer, column->seconds > 0
                                ? llround(1000 * column->own_seconds / column->seconds)
                                : -1);
        column->seconds = column->own_seconds = 0;
    }
}

static void write_column(struct writer *writer, const struct column *column)
{
    const struct step *longest = column->first;
    int64_t count = 0;
    double seconds = 0, sampled_seconds = 0;
    for (const struct step *step = column->first; step <= column->last; step++) {
        longest = step_seconds(step) > step_seconds(longest) ? step : longest;
        count += step->count;
        seconds += time_range_seconds(step->time);
    }
    ADD_NUMBERS(writer, column->first->number, column->last->number + column->last->count - 1,
                column->time.start_ns / MICROSECOND, llround(1e6 * seconds / (double)count),
                longest->number, longest->time.start_ns / MICROSECOND,
                longest->time.end_ns / MICROSECOND, llround(1e6 * step_seconds(longest)));
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        sampled_seconds += column->phase_seconds[phase];
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        ADD_NUMBERS(writer,
                    llround(1000 * column->phase_seconds[phase] / fmax(sampled_seconds, 1e-9)));
}

void write_training(struct writer *writer)
{
    struct steps steps;
    size_t ranks = 0;
    steps_init(&steps, writer->profile);
    const struct rank_steps *reference = choose_reference(&steps, &ranks);
    if (reference) {
        struct step_grid grid = {.profile = writer->profile};
        writer_add_json(writer, "training", steps_describe(&steps, SLOWEST_STEPS));
        cut_columns(&grid, reference, ranks);
        writer_open_list(writer, "stepRows");
        array_each(rank, &steps.ranks)
            if (rank->job == reference->job)
                write_rank(writer, &grid, &steps, rank);
        writer_close_list(writer);
        writer_open_list(writer, "stepColumns");
        array_each(column, &grid.columns)
            write_column(writer, column);
        writer_close_list(writer);
        array_fini(&grid.columns);
    }
    steps_fini(&steps);
}
