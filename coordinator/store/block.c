#include "store/block.h"

#include "common/text.h"

#include <string.h>

#define MAX_ROWS 16384
#define MAX_VARINT_SIZE 10

void block_list_clear(block_list *blocks)
{
    array_each(block, blocks)
        buffer_fini(&block->bytes);
    array_fini(blocks);
}

// Seven bits a byte, with the sign in the lowest bit.
static uint8_t *put_number(uint8_t *at, int64_t number)
{
    uint64_t bits = (uint64_t)number << 1 ^ (uint64_t)(number >> 63);
    for (; bits >= 1 << 14; bits >>= 7)
        *at++ = bits | 0x80;
    bool is_long = bits >= 0x80; // as often as not, which a branch would pay for
    at[0] = bits | (unsigned)is_long << 7;
    at[1] = bits >> 7;
    return at + 1 + is_long;
}

static void append_numbers(struct buffer *plain, const int64_t *numbers, size_t count)
{
    uint8_t *at = buffer_extend(plain, count * MAX_VARINT_SIZE + 1);
    for (size_t i = 0; i < count; i++)
        at = put_number(at, numbers[i]);
    buffer_truncate(plain, at - plain->bytes);
}

#define APPEND(plain, ...) \
    append_numbers(plain, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

// Divides the cells by the greatest number that goes into all, such as the period, and returns it.
static int64_t divide_out_unit(int64_t *cells, size_t count)
{
    int64_t unit = 0;
    for (size_t i = 0; i < count && unit != 1; i++)
        if (cells[i] && (!unit || cells[i] % unit))
            unit = greatest_common_divisor(unit, cells[i]);
    for (size_t i = 0; i < count && unit > 1; i++)
        cells[i] = cells[i] ? cells[i] / unit : 0;
    return unit;
}

// Some rows on their way into one block.
struct packer {
    const struct facts *facts;
    size_t first, count;
    int64_t *cells; // one column's
    struct map text_numbers;
    struct buffer texts, columns, column;
};

static int64_t renumber_text(struct packer *packer, int64_t text)
{
    if (text && !map_get(&packer->text_numbers, text)) {
        const char *bytes = packer->facts->texts.items[text];
        buffer_append(&packer->texts, bytes, strlen(bytes) + 1);
        map_put(&packer->text_numbers, text, packer->text_numbers.count + 1);
    }
    return (int64_t)map_get(&packer->text_numbers, text);
}

// A start is stored as the gap since the row before, and an end as a length.
static void load_cells(struct packer *packer, enum field field)
{
    const int64_t *values = packer->facts->columns[field] + packer->first;
    const int64_t *starts = packer->facts->columns[FIELD_START] + packer->first;
    const int64_t *ends = packer->facts->columns[FIELD_END] + packer->first;
    int64_t *cells = packer->cells;
    memcpy(cells, values, packer->count * sizeof *cells);
    for (size_t i = 0; field <= FIELD_END && i < packer->count; i++)
        cells[i] -= field == FIELD_START && i ? ends[i - 1] : starts[i];
    for (size_t i = 0; field_specs[field].type == TYPE_TEXT && i < packer->count; i++)
        cells[i] =
            i && values[i] == values[i - 1] ? cells[i - 1] : renumber_text(packer, values[i]);
    for (size_t i = packer->count; field_specs[field].is_smooth && i-- > 1;)
        cells[i] -= cells[i - 1];
}

static bool is_all_the_same(const int64_t *cells, size_t count)
{
    return !memcmp(cells, cells + 1, (count - 1) * sizeof *cells);
}

// One that is all 0 is left out, and one that is all the same has no bytes beside its unit.
static void pack_column(struct packer *packer, enum field field)
{
    const int64_t *values = packer->facts->columns[field] + packer->first;
    if (field > FIELD_END && !values[0] && is_all_the_same(values, packer->count))
        return;
    load_cells(packer, field);
    int64_t *cells = packer->cells;
    bool is_constant = is_all_the_same(cells, packer->count);
    int64_t unit = is_constant ? cells[0] : divide_out_unit(cells, packer->count);
    buffer_truncate(&packer->column, 0);
    append_numbers(&packer->column, cells, is_constant ? 0 : packer->count);
    if (unit) {
        APPEND(&packer->columns, field, unit, packer->column.size);
        buffer_append(&packer->columns, packer->column.bytes, packer->column.size);
    }
}

// `last_ns` is the latest start, which a fact of no length shares with its end.
static struct time_range find_extent(const struct packer *packer, int64_t *last_ns)
{
    struct time_range extent = {INT64_MAX, 0};
    for (size_t row = packer->first; row < packer->first + packer->count; row++) {
        struct time_range time = facts_time(packer->facts, row);
        extent = (struct time_range){MIN(extent.start_ns, time.start_ns),
                                     MAX(extent.end_ns, time.end_ns)};
        *last_ns = MAX(*last_ns, time.start_ns);
    }
    return extent;
}

static void pack_block(struct packer *packer, const struct alignment *alignment,
                       struct block *block)
{
    int64_t last_ns = 0;
    struct time_range extent = find_extent(packer, &last_ns);
    clock_probes probes = alignment_probes_around(alignment, extent);
    if (!block->time.end_ns) {
        block->time = alignment_apply_range(alignment, extent);
        last_ns = alignment_apply(alignment, last_ns);
        block->time.end_ns = MAX(block->time.end_ns, last_ns + 1);
    }
    block->rows = (int64_t)packer->count;
    each_field(field, packer->count ? block->fields : 0)
        pack_column(packer, field);

    struct buffer plain = {0};
    APPEND(&plain, block->kind, block->fields, block->time.start_ns, block->time.end_ns,
           block->rows);
    APPEND(&plain, packer->count ? FACT(packer->facts, START, packer->first) : 0,
           probes.count ? 0 : alignment->fallback_offset_ns, probes.count);
    struct clock_probe before = {0};
    array_each(probe, &probes) {
        APPEND(&plain, probe->monotonic_ns - before.monotonic_ns,
               probe->offset_ns - before.offset_ns);
        before = *probe;
    }
    APPEND(&plain, packer->text_numbers.count);
    buffer_append(&plain, packer->texts.bytes, packer->texts.size);
    buffer_append(&plain, packer->columns.bytes, packer->columns.size);
    compress_bytes(plain.bytes, plain.size, &block->bytes);
    buffer_fini(&plain);
}

void block_list_add(block_list *blocks, struct block model, const struct facts *facts,
                    const struct alignment *alignment)
{
    size_t first = 0;
    do {
        struct packer packer = {facts, first, .count = MIN(facts->count - first, MAX_ROWS)};
        packer.cells = allocate(packer.count + 1, sizeof *packer.cells);
        array_push(blocks, model);
        pack_block(&packer, alignment ? alignment : &(struct alignment){0}, array_last(blocks));
        free(packer.cells);
        map_fini(&packer.text_numbers);
        buffer_fini(&packer.texts);
        buffer_fini(&packer.columns);
        buffer_fini(&packer.column);
        first += MAX_ROWS;
    } while (first < facts->count);
}

// The NUL that follows a buffer ends any number, so none is read past it.
struct cursor {
    const uint8_t *at, *end;
    bool is_damaged;
};

static inline int64_t take_number(struct cursor *cursor)
{
    if (cursor->at >= cursor->end) {
        cursor->is_damaged = true;
        return 0;
    }
    // As in put_number(), a second byte costs no branch.
    uint64_t is_long = cursor->at[0] >> 7, byte = cursor->at[1] & -is_long;
    uint64_t bits = (cursor->at[0] & 0x7f) | (byte & 0x7f) << 7;
    cursor->at += 1 + is_long;
    for (int shift = 14; byte & 0x80; shift += 7) {
        byte = *cursor->at++;
        bits |= (byte & 0x7f) << (shift & 63);
    }
    return (int64_t)(bits >> 1 ^ -(bits & 1));
}

static int64_t add_times(int64_t a, int64_t b)
{
    int64_t sum = (int64_t)((uint64_t)a + (uint64_t)b);
    return CLAMP(sum, -MAX_TIME_NS, MAX_TIME_NS);
}

static void take_alignment(struct cursor *cursor, struct alignment *alignment)
{
    alignment->fallback_offset_ns = add_times(0, take_number(cursor));
    struct clock_probe probe = {0};
    for (int64_t left = take_number(cursor); left > 0 && !cursor->is_damaged; left--) {
        probe.monotonic_ns = add_times(probe.monotonic_ns, take_number(cursor));
        probe.offset_ns = add_times(probe.offset_ns, take_number(cursor));
        array_push(&alignment->probes, probe);
    }
}

static void take_texts(struct cursor *cursor, struct facts *facts)
{
    for (int64_t left = take_number(cursor);
         left > 0 && !(cursor->is_damaged |= cursor->at >= cursor->end); left--) {
        char *text = (char *)cursor->at;
        text_make_valid(text);
        array_push(&facts->texts, text);
        cursor->at += strlen(text) + 1;
    }
}

static bool unpack_column(struct cursor column, enum field field, uint64_t unit,
                          struct facts *facts)
{
    int64_t *cells = facts->columns[field];
    const struct field_spec *spec = &field_specs[field];
    bool is_constant = column.at == column.end;
    // A label is an index, a time is checked once it is whole, and a metric must leave room for
    // sums.
    uint64_t limit = spec->type == TYPE_NUMBER ? (uint64_t)spec->limit
                     : spec->type == TYPE_TEXT ? facts->texts.count
                     : spec->type < TYPE_SUM   ? UINT32_MAX
                                               : 2 * MAX_AMOUNT + 1;
    uint64_t bias = spec->type < TYPE_SUM ? 0 : MAX_AMOUNT, keep = spec->is_smooth ? UINT64_MAX : 0,
             value = 0;
    bool is_beyond = false;
    for (size_t row = 0, count = facts->count; row < count; row++) {
        value = (value & keep) + unit * (is_constant ? 1 : (uint64_t)take_number(&column));
        is_beyond |= value + bias >= limit;
        cells[row] = (int64_t)value;
    }
    return !column.is_damaged && (!is_beyond || field <= FIELD_END);
}

static void take_columns(struct cursor *cursor, struct facts *facts)
{
    field_set missing = facts->fields;
    while (cursor->at < cursor->end && !cursor->is_damaged) {
        uint64_t field = take_number(cursor), unit = take_number(cursor);
        int64_t size = take_number(cursor);
        if ((cursor->is_damaged |= size < 0 || size > cursor->end - cursor->at))
            return;
        if (field < FIELD_COUNT && missing & FIELD_BIT(field)) {
            missing &= ~FIELD_BIT(field);
            cursor->is_damaged = !unpack_column(
                (struct cursor){cursor->at, .end = cursor->at + size}, field, unit, facts);
        }
        cursor->at += size;
    }
    each_field(field, missing)
        memset(facts->columns[field], 0, facts->count * sizeof(int64_t));
}

// Facts that have no times of their own have their block's.
static void restore_times(const struct block *block, uint64_t end_ns, struct facts *facts)
{
    int64_t *starts = facts->columns[FIELD_START], *ends = facts->columns[FIELD_END];
    bool has_times = block->fields & TIME_FIELDS;
    for (size_t row = 0, count = facts->count; row < count; row++) {
        uint64_t start_ns = has_times ? end_ns + starts[row] : (uint64_t)block->time.start_ns;
        end_ns = has_times ? start_ns + ends[row] : (uint64_t)block->time.end_ns;
        starts[row] = (int64_t)MIN(start_ns, (uint64_t)MAX_TIME_NS);
        ends[row] = (int64_t)CLAMP(end_ns, (uint64_t)starts[row], (uint64_t)MAX_TIME_NS);
    }
}

bool block_decode(const struct block *block, field_set wanted, struct buffer *plain,
                  struct facts *facts)
{
    buffer_truncate(plain, 0);
    if (block->rows > MAX_ROWS || !expand_bytes(block->bytes.bytes, block->bytes.size, plain))
        return false;
    // The checksum does not cover the block's row in the table, so it is repeated within.
    struct cursor cursor = {plain->bytes, .end = plain->bytes + plain->size};
    const int64_t listed[] = {block->kind, (int64_t)block->fields, block->time.start_ns,
                              block->time.end_ns, block->rows};
    for (size_t i = 0; i < COUNT_OF(listed); i++)
        if (take_number(&cursor) != listed[i] || cursor.is_damaged)
            return false;

    field_set computed = block->step_ns == STEP_RAW
                             ? wanted & fields_known(block->kind) & ~fields_recorded(block->kind)
                             : 0;
    facts_reset(facts, block->kind,
                TIME_FIELDS | (wanted & ~computed) | (fields_with_inputs(computed) & ~computed));
    facts_resize(facts, block->rows);
    facts->is_rollup = block->step_ns != STEP_RAW && block->kind != FACTS_OPEN_TASKS;
    struct alignment alignment = {0};
    int64_t first_ns = take_number(&cursor);
    take_alignment(&cursor, &alignment);
    take_texts(&cursor, facts);
    take_columns(&cursor, facts);
    if (!cursor.is_damaged) {
        restore_times(block, first_ns, facts);
        alignment_finish_facts(&alignment, computed, facts);
    }
    alignment_fini(&alignment);
    return !cursor.is_damaged;
}
