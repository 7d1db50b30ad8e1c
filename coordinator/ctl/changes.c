#include "ctl/changes.h"

#include "common/text.h"
#include "ctl/table.h"
#include "export/comparison.h"
#include "query/catalog.h"
#include "json/json.h"

#include <math.h>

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
    table_add_cell(table, "%s", change_verdict(comparison, change));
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

static void print_problems(struct comparison *comparison)
{
    cJSON *json = comparison_to_json(comparison, 1);
    const cJSON *list = json_field(json, "findings"), *finding;
    double saved_seconds = json_number(json, "saved_seconds");
    cJSON_ArrayForEach(finding, list) {
        const char *status = json_text(finding, "status");
        printf("%s: %s: %s\n",
               text_equal(status, "gone")  ? "Gone in B"
               : text_equal(status, "new") ? "New in B"
                                           : "Still in B",
               json_text(finding, "kind"), json_text(finding, "message"));
    }
    if (list->child && comparison->basis == PER_RUN)
        printf("B took %.1f s %s than A: %.1f s against %.1f s.\n", fabs(saved_seconds),
               saved_seconds >= 0 ? "less" : "more",
               time_range_seconds(comparison->sides[AFTER].coverage.whole),
               time_range_seconds(comparison->sides[BEFORE].coverage.whole));
    fputs(list->child ? "\n" : "", stdout);
    cJSON_Delete(json);
}

void comparison_print(struct comparison *comparison, size_t limit)
{
    static const char *const bases[] = {
        [PER_RUN] = "for the whole run, as if every node had been sampled throughout",
        [PER_TASK] = "for as many tasks as B ran",
        [PER_SECOND] = "for as long as B's processes were sampled",
    };
    const struct change *whole = &comparison->whole;
    print_problems(comparison);
    print_side(&comparison->sides[BEFORE], 'A');
    print_side(&comparison->sides[AFTER], 'B');
    printf("Seconds are %s (--per %s).\n\nThe job's time %s: %.2f s to %.2f s, %+.1f%%, with noise "
           "of %.1f%%.\n",
           bases[comparison->basis], basis_names[comparison->basis],
           change_is_real(comparison, whole)    ? change_verdict(comparison, whole)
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
