#include "ctl/changes.h"

#include "common/text.h"
#include "ctl/table.h"
#include "export/summary.h"
#include "query/catalog.h"

static const char *judge(const struct comparison *comparison, const struct change *change)
{
    if (change_is_real(comparison, change))
        return change_seconds(change) > 0 ? "grew" : "shrank";
    return change_is_large(comparison, change) ? "unclear" : "same";
}

static void print_side(const struct diff_input *side, char letter)
{
    const struct profile *profile = side->stats.profile;
    struct error line;
    error_format(&line,
                 "%c: %.300s, %zu of %zu node%s, %.1f s to %.1f s at %.5g Hz; its largest process "
                 "held %.0f MiB",
                 letter, catalog_folder(profile), side->coverage.covered, profile->nodes.count,
                 text_plural(profile->nodes.count), seconds_from_ns(side->coverage.whole.start_ns),
                 seconds_from_ns(side->coverage.whole.end_ns),
                 1 / seconds_from_ns(profile->run.nominal_period_ns), (double)side->peak_kib / KIB);
    text_make_printable(line.text);
    puts(line.text);
}

static void add_row(struct table *table, const struct comparison *comparison,
                    const struct change *change, bool has_counts)
{
    double seconds = change_seconds(change);
    table_add_cell(table, "%s", judge(comparison, change));
    table_add_cell(table, "%+.2f", seconds);
    table_add_cell(table, "%.2f", change_noise_seconds(change));
    if (change->seconds[BEFORE] > 0 && change->seconds[AFTER] > 0)
        table_add_cell(table, "%+.0f%%", 100 * seconds / change->seconds[BEFORE]);
    else
        table_add_cell(table, seconds > 0 ? "new" : "gone");
    table_add_cell(table, "%.2f", change->seconds[BEFORE]);
    table_add_cell(table, "%.2f", change->seconds[AFTER]);
    for (int side = BEFORE; has_counts && side <= AFTER; side++)
        table_add_cell(table, change->tasks[side] ? "%zu" : "-", change->tasks[side]);
    table_add_cell(table, change->file && *change->file ? "%s (%s)" : "%s", change->name,
                   change->file);
}

static bool is_sizeable(const struct comparison *comparison, const struct change *change)
{
    return MAX(change->seconds[BEFORE], change->seconds[AFTER]) >=
           comparison->whole.seconds[BEFORE] / 200;
}

// Real changes come first.
static void print_list(const struct comparison *comparison, const change_list *changes,
                       const char *heading, size_t limit)
{
    static const char *const headings[] = {"CHANGE", "NOISE", "BY", "A", "B", "RUNS-A", "RUNS-B"};
    bool has_counts = changes == &comparison->tasks;
    struct table table = {0};
    size_t shown = 0;
    if (!changes->count)
        return;
    table_add_column(&table, "", false);
    for (size_t i = 0; i < COUNT_OF(headings) - (has_counts ? 0 : 2); i++)
        table_add_column(&table, headings[i], true);
    table_add_column(&table, heading, false);
    for (int is_real = true; is_real >= false; is_real--)
        array_each(change, changes)
            if (change_is_real(comparison, change) == is_real &&
                (!limit || (is_sizeable(comparison, change) && shown++ < limit)))
                add_row(&table, comparison, change, has_counts);
    putchar('\n');
    table_print(&table, stdout);
    if (shown > limit)
        printf("... and %zu more; --top 0 shows all\n", shown - limit);
}

void comparison_print(const struct comparison *comparison, size_t limit)
{
    static const char *const bases[] = {
        [PER_RUN] = "for the whole run, as if every node had been sampled throughout",
        [PER_TASK] = "for as many tasks as B ran",
        [PER_SECOND] = "for as long as B's processes were sampled",
    };
    const struct change *whole = &comparison->whole;
    print_side(&comparison->sides[BEFORE], 'A');
    print_side(&comparison->sides[AFTER], 'B');
    printf("Seconds are %s (--per %s).\n\nThe job's time %s: %.2f s to %.2f s, %+.1f%%, with noise "
           "of %.1f%%.\n",
           bases[comparison->basis], basis_names[comparison->basis],
           change_is_real(comparison, whole)    ? judge(comparison, whole)
           : change_is_large(comparison, whole) ? "may have changed"
                                                : "is about the same",
           whole->seconds[BEFORE], whole->seconds[AFTER],
           100 * change_seconds(whole) / whole->seconds[BEFORE],
           100 * change_noise_seconds(whole) / whole->seconds[BEFORE]);
    const double *step = comparison->step_seconds;
    if (step[BEFORE] > 0 && step[AFTER] > 0)
        printf("The median step: %.1f ms to %.1f ms, %+.1f%%.\n", 1000 * step[BEFORE],
               1000 * step[AFTER], 100 * (step[AFTER] / step[BEFORE] - 1));
    print_list(comparison, &comparison->tasks, "TASK", limit);
    print_list(comparison, &comparison->functions, "FUNCTION, WITH ITS LIBRARY CALLS", limit);
}

static void describe_change(const struct comparison *comparison, const struct change *change,
                            cJSON *object)
{
    cJSON_AddStringToObject(object, "name", change->name);
    if (change->file)
        cJSON_AddStringToObject(object, "file", change->file);
    cJSON_AddStringToObject(object, "verdict", judge(comparison, change));
    cJSON_AddNumberToObject(object, "a_seconds", change->seconds[BEFORE]);
    cJSON_AddNumberToObject(object, "b_seconds", change->seconds[AFTER]);
    cJSON_AddNumberToObject(object, "change_seconds", change_seconds(change));
    cJSON_AddNumberToObject(object, "noise_seconds", change_noise_seconds(change));
    if (change->tasks[BEFORE] || change->tasks[AFTER]) {
        cJSON_AddNumberToObject(object, "a_count", (double)change->tasks[BEFORE]);
        cJSON_AddNumberToObject(object, "b_count", (double)change->tasks[AFTER]);
    }
}

static void describe_list(const struct comparison *comparison, const change_list *changes,
                          size_t limit, cJSON *array)
{
    for (size_t i = 0; i < (limit ? MIN(limit, changes->count) : changes->count); i++)
        describe_change(comparison, &changes->items[i], json_add_object(array));
}

cJSON *comparison_to_json(const struct comparison *comparison, size_t limit)
{
    cJSON *json = cJSON_CreateObject();
    for (int i = BEFORE; i <= AFTER; i++) {
        const struct diff_input *side = &comparison->sides[i];
        cJSON *object = cJSON_AddObjectToObject(json, i == BEFORE ? "a" : "b");
        summary_describe_run(side->stats.profile, object);
        cJSON_AddNumberToObject(object, "nodes_covered", (double)side->coverage.covered);
        json_add_memory(object, "peak_memory_bytes", side->peak_kib);
    }
    cJSON_AddStringToObject(json, "per", basis_names[comparison->basis]);
    describe_change(comparison, &comparison->whole, cJSON_AddObjectToObject(json, "total"));
    if (comparison->step_seconds[BEFORE] > 0 && comparison->step_seconds[AFTER] > 0) {
        cJSON *step = cJSON_AddObjectToObject(json, "step");
        cJSON_AddNumberToObject(step, "a_seconds", comparison->step_seconds[BEFORE]);
        cJSON_AddNumberToObject(step, "b_seconds", comparison->step_seconds[AFTER]);
    }
    describe_list(comparison, &comparison->tasks, limit, cJSON_AddArrayToObject(json, "tasks"));
    describe_list(comparison, &comparison->functions, limit,
                  cJSON_AddArrayToObject(json, "functions"));
    return json;
}
