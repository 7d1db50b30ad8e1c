#include "facts/aggregate.h"

#include <string.h>

#define CROSSES_AN_EDGE UINT32_MAX

typedef ARRAY(double) column;

struct time_slice {
    column columns[FIELD_COUNT];
};

// Where one fact goes.
struct scratch_row {
    uint32_t row, slice;
};

static void slice_fini(struct time_slice *slice)
{
    for (int field = 0; field < FIELD_COUNT; field++)
        array_fini(&slice->columns[field]);
}

void aggregate_fini(struct aggregate *aggregate)
{
    array_each(slice, &aggregate->slices)
        slice_fini(slice);
    array_fini(&aggregate->slices);
    array_fini(&aggregate->keys);
    array_fini(&aggregate->index);
    array_fini(&aggregate->chosen);
    array_fini(&aggregate->chosen_keys);
    free(aggregate->scratch);
    *aggregate = (struct aggregate){0};
}

const uint32_t *aggregate_key(const struct aggregate *aggregate, size_t row)
{
    return aggregate->keys.items + row * aggregate->width;
}

static bool keys_equal(const uint32_t *a, const uint32_t *b, size_t width)
{
    uint32_t difference = 0;
    for (size_t i = 0; i < width; i++)
        difference |= a[i] ^ b[i];
    return !difference;
}

// The key's slot in the index, which holds its row + 1, or else 0.
static uint32_t *find_slot(const struct aggregate *aggregate, const uint32_t *key)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < aggregate->width; i++)
        hash = (hash + key[i]) * UINT64_C(0x9e3779b97f4a7c15);
    for (size_t at = hash >> 32;; at++) {
        uint32_t *slot = &aggregate->index.items[at & (aggregate->index.count - 1)];
        if (!*slot || keys_equal(aggregate_key(aggregate, *slot - 1), key, aggregate->width))
            return slot;
    }
}

bool aggregate_find(const struct aggregate *aggregate, const uint32_t *key, size_t *row)
{
    uint32_t number = aggregate->count ? *find_slot(aggregate, key) : 0;
    *row = (size_t)number - 1;
    return number;
}

static void grow_index(struct aggregate *aggregate)
{
    size_t size = MAX(2 * aggregate->index.count, 64);
    free(aggregate->index.items);
    aggregate->index = (number_list){allocate(size, sizeof(uint32_t)), size, size};
    array_reserve(&aggregate->keys, size / 2 * aggregate->width + 1);
    for (size_t row = 0; row < aggregate->count; row++)
        *find_slot(aggregate, aggregate_key(aggregate, row)) = row + 1;
}

static uint32_t find_row(struct aggregate *aggregate, const uint32_t *key)
{
    if (2 * aggregate->count >= aggregate->index.count)
        grow_index(aggregate);
    uint32_t *slot = find_slot(aggregate, key);
    if (!*slot) {
        for (size_t i = 0; i < aggregate->width; i++)
            aggregate->keys.items[aggregate->keys.count++] = key[i];
        *slot = ++aggregate->count;
    }
    return *slot - 1;
}

// A cell of 0 is empty, so the least of something is kept plus 1.
static double to_cell(enum field_type type, int64_t amount)
{
    return (double)amount + (type == TYPE_LEAST);
}

static double from_cell(enum field_type type, double cell)
{
    return type == TYPE_LEAST && cell > 0 ? cell - 1 : cell;
}

static double combine(enum field_type type, double cell, double other)
{
    if (type == TYPE_SUM)
        return cell + other;
    return type == TYPE_MOST || cell == 0 || other == 0 ? MAX(cell, other) : MIN(cell, other);
}

static void extend_column(column *cells, size_t count)
{
    array_reserve(cells, count);
    memset(cells->items + cells->count, 0, (count - cells->count) * sizeof(double));
    cells->count = count;
}

static inline void put(struct aggregate *aggregate, struct scratch_row where, enum field metric,
                       double cell)
{
    column *cells = &aggregate->slices.items[where.slice].columns[metric];
    if (where.row >= cells->count)
        extend_column(cells, aggregate->count);
    cells->items[where.row] = combine(field_specs[metric].type, cells->items[where.row], cell);
}

// Makes new slices, each from those whose numbers differ only in their lowest bits.
static void merge_slices(struct aggregate *aggregate, int bits)
{
    __typeof__(aggregate->slices) old = aggregate->slices;
    int64_t old_first = aggregate->first_slice;
    aggregate->slices = (__typeof__(old)){0};
    aggregate->first_slice >>= bits;
    for (size_t i = 0; i < old.count; i++) {
        uint32_t slice = ((old_first + (int64_t)i) >> bits) - aggregate->first_slice;
        array_extend_to(&aggregate->slices, slice);
        each_field(metric, aggregate->metrics)
            for (uint32_t row = 0; row < old.items[i].columns[metric].count; row++)
                put(aggregate, (struct scratch_row){row, slice}, metric,
                    old.items[i].columns[metric].items[row]);
        slice_fini(&old.items[i]);
    }
    array_fini(&old);
}

void aggregate_double_step(struct aggregate *aggregate)
{
    merge_slices(aggregate, 1);
    aggregate->grid.step_ns *= 2;
}

void aggregate_join_slices(struct aggregate *aggregate)
{
    merge_slices(aggregate, 63);
    aggregate->grid.step_ns = 0;
}

static void make_slices(struct aggregate *aggregate, struct time_range range)
{
    int64_t first, last;
    for (;; aggregate_double_step(aggregate)) {
        first = time_grid_find(aggregate->grid, range.start_ns);
        last = time_grid_find(aggregate->grid, range.end_ns - 1);
        if (!aggregate->slices.count)
            aggregate->first_slice = first;
        first = MIN(first, aggregate->first_slice);
        last = MAX(last, aggregate->first_slice + (int64_t)aggregate->slices.count - 1);
        if (!aggregate->max_slices || last - first < (int64_t)aggregate->max_slices)
            break;
    }
    size_t old_count = aggregate->slices.count, added = aggregate->first_slice - first;
    array_extend_to(&aggregate->slices, (size_t)(last - first));
    memmove(aggregate->slices.items + added, aggregate->slices.items,
            old_count * sizeof(struct time_slice));
    memset(aggregate->slices.items, 0, added * sizeof(struct time_slice));
    aggregate->first_slice = first;
}

// A fact of no length takes up its first nanosecond.
static struct time_range extent_of(const struct facts *facts, size_t row)
{
    struct time_range time = facts_time(facts, row);
    return (struct time_range){time.start_ns, MAX(time.end_ns, time.start_ns + 1)};
}

static bool is_all_zero(const int64_t *amounts, size_t count)
{
    return !count || (!amounts[0] && !memcmp(amounts, amounts + 1, (count - 1) * sizeof *amounts));
}

// Most columns of most facts are empty.
static field_set metrics_in_use(const struct aggregate *aggregate, const struct facts *facts)
{
    field_set metrics = aggregate->metrics;
    each_field(metric, metrics & ~TIME_FIELDS)
        if (is_all_zero(facts->columns[metric], facts->count))
            metrics &= ~FIELD_BIT(metric);
    return metrics;
}

void aggregate_choose(const struct aggregate *aggregate, const struct facts *facts,
                      struct time_range range, number_list *rows)
{
    field_set amounts = metrics_in_use(aggregate, facts) & ~TIME_FIELDS;
    array_reserve(rows, facts->count + 1);
    size_t count = 0;
    for (size_t row = 0; amounts && row < facts->count; row++) {
        struct time_range extent = extent_of(facts, row);
        if (extent.start_ns >= range.end_ns || extent.end_ns <= range.start_ns)
            continue;
        each_field(metric, amounts) {
            if (facts->columns[metric][row]) {
                rows->items[count++] = row;
                break;
            }
        }
    }
    rows->count = count;
}

static void add_in_parts(struct aggregate *aggregate, const struct facts *facts, size_t fact,
                         uint32_t row, struct time_range range)
{
    struct time_range whole = facts_time(facts, fact);
    range = time_range_intersect(range, whole);
    for (int64_t slice = time_grid_find(aggregate->grid, range.start_ns);
         slice <= time_grid_find(aggregate->grid, range.end_ns - 1); slice++) {
        struct time_range part =
            time_range_intersect(range, time_grid_slice(aggregate->grid, slice));
        each_field(metric, aggregate->metrics) {
            enum field_type type = field_specs[metric].type;
            int64_t amount = facts->columns[metric][fact];
            amount = metric == FIELD_START ? part.start_ns
                     : metric == FIELD_END ? part.end_ns
                     : type == TYPE_SUM    ? fact_share(amount, whole, part)
                                           : amount;
            if (amount || metric == FIELD_START)
                put(aggregate, (struct scratch_row){row, slice - aggregate->first_slice}, metric,
                    to_cell(type, amount));
        }
    }
}

// Finds each fact's row and slice, and adds those facts that must be cut.
static void place_facts(struct aggregate *aggregate, const struct facts *facts,
                        struct time_range range, const number_list *rows, const uint32_t *keys)
{
    struct time_range bounds = {0};
    struct scratch_row where = {0};
    for (size_t i = 0, width = aggregate->width; i < rows->count; i++, keys += width) {
        struct time_range extent = extent_of(facts, rows->items[i]);
        if (!i || !keys_equal(keys - width, keys, width))
            where.row = find_row(aggregate, keys);
        if (extent.start_ns < bounds.start_ns || extent.start_ns >= bounds.end_ns) {
            int64_t slice = time_grid_find(aggregate->grid, MAX(extent.start_ns, range.start_ns));
            bounds = time_range_intersect(range, time_grid_slice(aggregate->grid, slice));
            where.slice = slice - aggregate->first_slice;
        }
        aggregate->scratch[i] = where;
        if (extent.start_ns < bounds.start_ns || extent.end_ns > bounds.end_ns) {
            aggregate->scratch[i].slice = CROSSES_AN_EDGE;
            add_in_parts(aggregate, facts, rows->items[i], where.row, range);
        }
    }
}

static void add_column(struct aggregate *aggregate, enum field metric, const int64_t *amounts,
                       const number_list *rows)
{
    enum field_type type = field_specs[metric].type;
    uint32_t slice = CROSSES_AN_EDGE;
    double *cells = NULL; // of that slice
    for (size_t i = 0; i < rows->count; i++) {
        struct scratch_row where = aggregate->scratch[i];
        if (where.slice != slice && (slice = where.slice) != CROSSES_AN_EDGE) {
            column *found = &aggregate->slices.items[slice].columns[metric];
            if (found->count < aggregate->count)
                extend_column(found, aggregate->count);
            cells = found->items;
        }
        int64_t amount = amounts[rows->items[i]];
        if (!cells || slice == CROSSES_AN_EDGE)
            continue;
        if (type == TYPE_SUM)
            cells[where.row] += (double)amount;
        else if (amount || metric == FIELD_START)
            cells[where.row] = combine(type, cells[where.row], to_cell(type, amount));
    }
}

void aggregate_add(struct aggregate *aggregate, const struct facts *facts, struct time_range range,
                   const number_list *rows, const uint32_t *keys)
{
    if (!rows->count)
        return;
    struct time_range all = {INT64_MAX, 0};
    array_each(row, rows) {
        struct time_range extent = extent_of(facts, *row);
        all =
            (struct time_range){MIN(all.start_ns, extent.start_ns), MAX(all.end_ns, extent.end_ns)};
    }
    make_slices(aggregate, time_range_intersect(all, range));
    if (rows->count > aggregate->scratch_count)
        aggregate->scratch = reallocate(aggregate->scratch, aggregate->scratch_count = rows->count,
                                        sizeof *aggregate->scratch);
    place_facts(aggregate, facts, range, rows, keys);

    each_field(metric, metrics_in_use(aggregate, facts))
        add_column(aggregate, metric, facts->columns[metric], rows);
}

void aggregate_add_by(struct aggregate *aggregate, field_set labels, const struct facts *facts,
                      struct time_range range)
{
    number_list *rows = &aggregate->chosen;
    aggregate_choose(aggregate, facts, range, rows);
    array_reserve(&aggregate->chosen_keys, (rows->count + 1) * aggregate->width + 1);
    uint32_t *part = aggregate->chosen_keys.items;
    each_field(label, labels) {
        for (size_t i = 0; i < rows->count; i++)
            part[i * aggregate->width] = facts->columns[label][rows->items[i]];
        part++;
    }
    aggregate_add(aggregate, facts, range, rows, aggregate->chosen_keys.items);
}

static double cell_at(const struct aggregate *aggregate, size_t row, int64_t slice,
                      enum field metric)
{
    size_t index = slice - aggregate->first_slice;
    const column *cells =
        index < aggregate->slices.count ? &aggregate->slices.items[index].columns[metric] : NULL;
    return cells && row < cells->count ? cells->items[row] : 0;
}

double aggregate_get_at(const struct aggregate *aggregate, size_t row, int64_t slice,
                        enum field metric)
{
    return from_cell(field_specs[metric].type, cell_at(aggregate, row, slice, metric));
}

double aggregate_get(const struct aggregate *aggregate, size_t row, enum field metric)
{
    double cell = 0;
    for (size_t i = 0; i < aggregate->slices.count; i++)
        cell = combine(field_specs[metric].type, cell,
                       cell_at(aggregate, row, aggregate->first_slice + (int64_t)i, metric));
    return from_cell(field_specs[metric].type, cell);
}

int64_t aggregate_integer(const struct aggregate *aggregate, size_t row, enum field metric)
{
    double amount = aggregate_get(aggregate, row, metric);
    return (int64_t)CLAMP(amount, -(double)MAX_AMOUNT, (double)MAX_AMOUNT);
}

double aggregate_seconds(const struct aggregate *aggregate, size_t row, enum field metric)
{
    return aggregate_get(aggregate, row, metric) / SECOND;
}

struct time_range aggregate_time(const struct aggregate *aggregate, size_t row)
{
    return (struct time_range){aggregate_integer(aggregate, row, FIELD_START),
                               aggregate_integer(aggregate, row, FIELD_END)};
}

double aggregate_sum(const struct aggregate *aggregate, enum field metric)
{
    double sum = 0;
    array_each(slice, &aggregate->slices)
        array_each(cell, &slice->columns[metric])
            sum += *cell;
    return sum;
}

bool aggregate_is_empty_at(const struct aggregate *aggregate, size_t row, int64_t slice)
{
    each_field(metric, aggregate->metrics)
        if (cell_at(aggregate, row, slice, metric) != 0)
            return false;
    return true;
}
