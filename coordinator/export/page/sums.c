// The sums behind the flame graph, the tables and the source, and the job's threads over time.
#include "export/page/writer.h"

#include <math.h>

#define MAX_CELLS 200000 // past this, the smallest lose their stacks
#define ACTIVITY_SLICES 128
#define MAX_ACTIVITIES 40 // with a function of their own

struct weighed_row {
    size_t row;
    double weight;
};
typedef ARRAY(struct weighed_row) weighed_rows;

static int by_weight(const void *a, const void *b)
{
    return COMPARE(((const struct weighed_row *)b)->weight,
                   ((const struct weighed_row *)a)->weight);
}

struct cell_amounts {
    double wall_ns, growth_kib, gpu_ns;
};

struct cells {
    struct intern keys; // stack, task, flags, and process plus 1
    ARRAY(struct cell_amounts) amounts;
};

static void add_cell(struct writer *writer, struct cells *cells, const struct aggregate *sums,
                     size_t row, bool keeps_stack)
{
    const uint32_t *key = aggregate_key(sums, row);
    const char *group = dictionary_string(&writer->profile->dictionary, key[2]);
    bool owns_task = sample_has_own_task((struct sample){.task = key[2], .task_source = key[3]});
    uint32_t cell[] = {keeps_stack ? writer_use_stack(writer, key[0]) : EMPTY_STACK,
                       writer_use_task(writer, group, group),
                       key[1] | (owns_task ? FLAG_OWNS_TASK : 0), sums->width > 4 ? key[4] + 1 : 0};
    uint32_t index = intern_add(&cells->keys, cell, sizeof cell);
    array_extend_to(&cells->amounts, index);
    cells->amounts.items[index].wall_ns += aggregate_get(sums, row, FIELD_WALL_NS);
    cells->amounts.items[index].growth_kib += aggregate_get(sums, row, FIELD_GROWTH_KIB);
    cells->amounts.items[index].gpu_ns += aggregate_get(sums, row, FIELD_GPU_NS);
}

void write_sums(struct writer *writer, bool by_process)
{
    struct aggregate sums;
    query_run(writer->profile,
              &(struct query){FACTS_SAMPLES,
                              .by = {BY_STACK, BY_STATE, BY_TASK_GROUP, BY_TASK_SOURCE,
                                     by_process ? BY_PROCESS : BY_NOTHING},
                              FIELD(WALL_NS) | FIELD(GROWTH_KIB) | FIELD(GPU_NS)},
              &sums);
    weighed_rows rows = {0};
    for (size_t row = 0; row < sums.count; row++) // a MiB weighs as much as a second
        array_push(&rows, (struct weighed_row){
                              row, aggregate_seconds(&sums, row, FIELD_WALL_NS) +
                                       aggregate_seconds(&sums, row, FIELD_GPU_NS) +
                                       aggregate_get(&sums, row, FIELD_GROWTH_KIB) / KIB});
    array_sort(&rows, by_weight);
    struct cells cells = {0};
    size_t limit = MIN(MAX_CELLS, writer->request->max_rows);
    for (size_t i = 0; i < rows.count; i++)
        add_cell(writer, &cells, &sums, rows.items[i].row, i < limit);

    writer_open_list(writer, "cells");
    for (uint32_t i = 0; i < cells.amounts.count; i++) {
        const uint32_t *key = intern_key(&cells.keys, i);
        const struct cell_amounts *amounts = &cells.amounts.items[i];
        ADD_NUMBERS(writer, key[0], key[1], key[2], (int64_t)key[3] - 1,
                    llround(amounts->wall_ns / MICROSECOND), llround(amounts->growth_kib),
                    llround(amounts->gpu_ns / MICROSECOND));
    }
    writer_close_list(writer);
    intern_fini(&cells.keys);
    array_fini(&cells.amounts);
    array_fini(&rows);
    aggregate_fini(&sums);
}

struct function_times {
    double wall_ns[ACTIVITY_SLICES];
};

// Those of the job's own time, the longest first.
static void choose_work(struct profile *profile, const struct aggregate *sums, weighed_rows *rows)
{
    for (size_t row = 0; row < sums->count; row++) {
        const uint32_t *key = aggregate_key(sums, row);
        if (code_site_is_work(code_sites_get(&profile->sites, key[0]), key[1], key[2], true))
            array_push(rows, (struct weighed_row){row, aggregate_get(sums, row, FIELD_WALL_NS)});
    }
    array_sort(rows, by_weight);
}

// For each function and state, thousandths of a thread in each slice.
void write_activity(struct writer *writer)
{
    struct profile *profile = writer->profile;
    struct time_grid grid = time_grid_cover(
        writer->range, dataset_afford_slices(profile, writer->range, ACTIVITY_SLICES));
    int64_t slices = time_grid_find(grid, writer->range.end_ns - 1) + 1;
    struct aggregate sums;
    query_run(profile,
              &(struct query){FACTS_SAMPLES, .by = {BY_SITE, BY_STATE, BY_THREAD_ROLE},
                              FIELD(WALL_NS), grid, slices},
              &sums);
    weighed_rows rows = {0};
    choose_work(profile, &sums, &rows);
    struct intern keys = {0};
    ARRAY(struct function_times) activities = {0};
    array_each(each, &rows) {
        const uint32_t *key = aggregate_key(&sums, each->row);
        struct frame frame = dictionary_frame(&profile->dictionary,
                                              code_sites_get(&profile->sites, key[0]).function);
        uint32_t named[] = {frame.function, key[1]}, index;
        if (activities.count >= MAX_ACTIVITIES && !intern_find(&keys, named, sizeof named, &index))
            named[0] = EMPTY_STRING;
        index = intern_add(&keys, named, sizeof named);
        array_extend_to(&activities, index);
        for (int64_t slice = 0; slice < slices; slice++)
            activities.items[index].wall_ns[slice] +=
                aggregate_get_at(&sums, each->row, slice, FIELD_WALL_NS);
    }

    writer_open_list(writer, "activity");
    ADD_NUMBERS(writer, grid.origin_ns / MICROSECOND, grid.step_ns / MICROSECOND, slices);
    for (uint32_t i = 0; i < activities.count; i++) {
        const uint32_t *key = intern_key(&keys, i);
        ADD_NUMBERS(writer, writer_use_string(writer, key[0]), key[1]);
        for (int64_t slice = 0; slice < slices; slice++)
            ADD_NUMBERS(writer, llround(activities.items[i].wall_ns[slice] / MILLISECOND /
                                        time_range_overlap_seconds(time_grid_slice(grid, slice),
                                                                   writer->range)));
    }
    writer_close_list(writer);
    array_fini(&activities);
    intern_fini(&keys);
    array_fini(&rows);
    aggregate_fini(&sums);
}
