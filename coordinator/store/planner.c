#include "store/planner.h"

void planner_fini(struct planner *planner)
{
    for (size_t i = 0; i < DICTIONARIES_KEPT; i++)
        decoder_fini(&planner->imported[i].decoder);
    map_fini(&planner->damaged);
    buffer_fini(&planner->bytes);
    buffer_fini(&planner->plain);
    facts_fini(&planner->facts);
}

// UINT32_MAX if it is not known.
static uint32_t node_of(const struct planner *planner, const struct window *window, int64_t agent)
{
    agent += window->agent_shift;
    return planner->nodes ? map_get(planner->nodes, agent) - 1 : (uint64_t)agent;
}

static uint32_t find_node(void *context, uint32_t agent)
{
    const struct imported *imported = context;
    return node_of(imported->planner, &imported->window, agent);
}

static void note_failure(struct planner *planner, const struct window *window, int64_t block)
{
    if (windows_has(planner->recording, window->id))
        map_put(&planner->damaged, hash_mix(window->id, block), true);
    else
        planner->has_lost_a_window |= window->level > 0;
}

// Null if it cannot be read.
static struct decoder *import_dictionary(struct planner *planner, const struct window *window)
{
    struct imported *imported = &planner->imported[(uint64_t)window->id % DICTIONARIES_KEPT];
    if (!imported->planner || imported->window.id != window->id) {
        decoder_fini(&imported->decoder);
        *imported = (struct imported){planner, .window = *window};
        decoder_init(&imported->decoder, planner->dictionary,
                     (struct decoder_sink){imported, .find_node = find_node});
        block_list blocks = {0};
        windows_list_blocks(planner->recording, window->id, false, -1, &blocks);
        array_each(block, &blocks)
            if (block->kind == KIND_DICTIONARY &&
                windows_load_block(planner->recording, window->id, block, &planner->bytes))
                imported->is_sound = decoder_add_dictionary(
                    &imported->decoder, planner->bytes.bytes, planner->bytes.size);
        array_fini(&blocks);
    }
    if (!imported->is_sound)
        note_failure(planner, window, 0);
    return imported->is_sound ? &imported->decoder : NULL;
}

#define MOVE_IDS(table, new_id)                       \
    for (size_t row = 0; row < count; row++) {        \
        size_t id = ids[row];                         \
        ids[row] = id < (table).count ? (new_id) : 0; \
        is_sound &= id < (table).count;               \
    }

static bool move_ids(struct decoder *from, enum field_type type, int64_t *ids, size_t count)
{
    bool is_sound = true;
    if (type == TYPE_PROCESS_ROW)
        MOVE_IDS(from->processes, from->processes.items[id].process)
    if (type == TYPE_THREAD_ROW)
        MOVE_IDS(from->threads, from->threads.items[id].thread)
    if (type == TYPE_STACK)
        MOVE_IDS(from->stacks, from->stacks.items[id].id)
    if (type == TYPE_STRING)
        MOVE_IDS(from->strings, decoder_string(from, id))
    return is_sound;
}

static struct time_range shifted(const struct window *window, struct time_range time)
{
    return (struct time_range){MIN(time.start_ns + window->shift_ns, MAX_TIME_NS),
                               MIN(time.end_ns + window->shift_ns, MAX_TIME_NS)};
}

static bool fits_a_slice(struct time_grid grid, struct time_range time)
{
    return time_grid_find(grid, time.start_ns) == time_grid_find(grid, time.end_ns - 1);
}

static void place_facts(const struct planner *planner, const struct window *window,
                        const struct block *block, struct facts *facts)
{
    struct time_range time = shifted(window, block->time);
    bool is_rough = facts->is_rollup && !fits_a_slice(planner->request->grid, time) &&
                    !planner->is_in_a_thin_window;
    struct time_range life =
        planner->is_in_a_thin_window ? planner->job_time : (struct time_range){0};
    for (size_t row = 0; life.end_ns && row < facts->count; row++) {
        FACT(facts, START, row) = CLAMP(FACT(facts, START, row), life.start_ns, life.end_ns - 1);
        FACT(facts, END, row) = CLAMP(FACT(facts, END, row), FACT(facts, START, row), life.end_ns);
    }
    for (size_t row = 0; (is_rough || window->shift_ns) && row < facts->count; row++) {
        struct time_range moved = shifted(window, facts_time(facts, row));
        int64_t middle_ns = (moved.start_ns + moved.end_ns) / 2;
        FACT(facts, START, row) = is_rough ? middle_ns : moved.start_ns;
        FACT(facts, END, row) = is_rough ? middle_ns : moved.end_ns;
    }
}

static bool is_of_a_wanted_node(const struct planner *planner, const struct window *window,
                                const struct block *block)
{
    if (!block->agent || !planner->request->nodes)
        return true;
    uint32_t node = node_of(planner, window, block->agent);
    return node != UINT32_MAX && planner->request->nodes[node];
}

// False if it cannot be read.
static bool read_block(struct planner *planner, const struct window *window, struct block block,
                       struct time_range range)
{
    if (!block.rows || !is_of_a_wanted_node(planner, window, &block))
        return true;
    struct decoder *dictionary = import_dictionary(planner, window);
    if (!dictionary)
        return false;
    struct facts *facts = &planner->facts;
    bool is_piece =
        block.kind == FACTS_OPEN_TASKS || (block.kind == FACTS_TASKS && block.step_ns == STEP_RAW);
    field_set wanted = is_piece ? fields_recorded(block.kind) : planner->request->fields;
    if (wanted & FIELD(FAMILY_ROW) & ~block.fields)
        wanted ^= FIELD(FAMILY_ROW) | (~wanted & FIELD(PROCESS_ROW));
    wanted &= block.step_ns == STEP_RAW ? fields_known(block.kind) : wanted;
    bool is_sound = windows_load_block(planner->recording, window->id, &block, &planner->bytes);
    block.bytes = planner->bytes;
    is_sound = is_sound && block_decode(&block, wanted, &planner->plain, facts);
    each_field(field, is_sound ? facts->fields : 0)
        is_sound &=
            move_ids(dictionary, field_specs[field].type, facts->columns[field], facts->count);
    if (!is_sound) {
        note_failure(planner, window, block.id);
        return false;
    }
    place_facts(planner, window, &block, facts);
    planner->request->take(planner->request->context, facts, range);
    return true;
}

static void report_progress(struct planner *planner, int64_t samples)
{
    planner->has_ended = planner->has_ended || progress_report(planner->request->progress, samples);
}

static void read_raw(struct planner *planner, const struct window *window, struct time_range range)
{
    const struct fact_request *request = planner->request;
    block_list blocks = {0};
    windows_list_blocks(planner->recording, window->id, true,
                        request->agent ? request->agent - window->agent_shift : 0, &blocks);
    int64_t samples = 0;
    array_each(block, &blocks) {
        struct time_range time = shifted(window, block->time);
        if (block->kind < FACT_KIND_COUNT && request->kinds & KIND_BIT(block->kind) &&
            time_range_overlaps(range, time) && is_of_a_wanted_node(planner, window, block)) {
            samples += block->kind == FACTS_SAMPLES ? MIN(block->rows, INT32_MAX) : 0;
            if (time_range_meets_step(time, request->resolution_ns))
                read_block(planner, window, *block, range);
        }
        if (block == array_last(&blocks) || block[1].agent != block->agent) {
            report_progress(planner, samples);
            samples = 0;
        }
        if (planner->has_ended)
            break;
    }
    array_fini(&blocks);
}

static bool can_answer(const struct fact_request *request, const struct block *block)
{
    field_set fields = block->fields | (block->fields & FIELD(PROCESS_ROW) ? FIELD(FAMILY_ROW) : 0);
    return block->kind == (unsigned)__builtin_ctz(request->kinds) && !(request->fields & ~fields);
}

static bool is_same_rollup(const struct block *a, const struct block *b)
{
    return a->kind == b->kind && a->fields == b->fields && a->step_ns == b->step_ns;
}

// A block of the rollup with the fewest rows that can answer, whole or in slices; or null.
static const struct block *choose_rollup(const struct planner *planner, const block_list *blocks,
                                         bool in_slices)
{
    const struct block *best = NULL, *counted = NULL;
    double fewest = 0;
    array_each(block, blocks) {
        if ((block->step_ns != STEP_WHOLE) != in_slices || !can_answer(planner->request, block) ||
            (counted && is_same_rollup(counted, block)))
            continue;
        double rows = 0;
        array_each(other, blocks)
            rows += is_same_rollup(block, other) ? (double)other->rows : 0;
        counted = block;
        if (!best || rows < fewest) {
            best = block;
            fewest = rows;
        }
    }
    return best;
}

// False if nothing of it was read, so that finer blocks may answer instead.
static bool read_whole(struct planner *planner, const struct window *window,
                       const block_list *blocks)
{
    const struct block *rollup = choose_rollup(planner, blocks, false);
    bool has_begun = false;
    array_each(block, blocks) {
        if (rollup && is_same_rollup(block, rollup)) {
            if (!read_block(planner, window, *block, ALL_TIME) && !has_begun)
                return false;
            has_begun = true;
        }
    }
    array_each(block, blocks)
        if (rollup && block->kind == FACTS_OPEN_TASKS &&
            planner->request->kinds & KIND_BIT(FACTS_OPEN_TASKS))
            read_block(planner, window, *block, ALL_TIME);
    return rollup;
}

static bool may_sum(const struct planner *planner, const struct window *window,
                    struct time_range time, struct time_range range)
{
    const struct fact_request *request = planner->request;
    bool is_short = !window->level || time.end_ns - time.start_ns <= request->grid.step_ns;
    return time_range_contains(range, time) &&
           (fits_a_slice(request->grid, time) || (request->wants == WANTS_ROUGH_SUMS && is_short));
}

typedef ARRAY(struct time_range) range_list;

// Lists the parts of the range for which it has no slices that will do.
static void read_slices(struct planner *planner, const struct window *window,
                        const block_list *blocks, struct time_range range, range_list *rest)
{
    const struct block *rollup = choose_rollup(planner, blocks, true);
    if (!rollup)
        array_push(rest, range);
    array_each(block, blocks) {
        struct time_range time = shifted(window, block->time),
                          part = time_range_intersect(range, time);
        if (!rollup || !is_same_rollup(block, rollup) || part.end_ns == part.start_ns)
            continue;
        if (may_sum(planner, window, time, range))
            read_block(planner, window, *block, ALL_TIME);
        else if (rest->count && array_last(rest)->end_ns >= part.start_ns)
            array_last(rest)->end_ns = MAX(array_last(rest)->end_ns, part.end_ns);
        else
            array_push(rest, part);
    }
}

// Nothing finer is left, so a part of its time gets that share of its sums.
static void read_thin(struct planner *planner, const struct window *window,
                      const block_list *blocks, struct time_range range)
{
    const struct block *rollup = choose_rollup(planner, blocks, true);
    rollup = rollup ? rollup : choose_rollup(planner, blocks, false);
    planner->is_in_a_thin_window = true;
    array_each(block, blocks)
        if (rollup && is_same_rollup(block, rollup) && time_range_overlaps(range, block->time))
            read_block(planner, window, *block, range);
    planner->is_in_a_thin_window = false;
}

static bool is_wanted(const struct fact_request *request, struct time_range time,
                      struct time_range range)
{
    return time.end_ns > time.start_ns && time_range_overlaps(range, time) &&
           time_range_meets_step(time, request->resolution_ns);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the levels, which fall
static void read_window(struct planner *planner, const struct window *window,
                        struct time_range range)
{
    const struct fact_request *request = planner->request;
    if (!is_wanted(request, window->time, range) &&
        !(request->kinds & KIND_BIT(FACTS_EVENTS) && is_wanted(request, window->events, range)))
        return;
    range_list rest = {0};
    block_list blocks = {0};
    if (request->wants != WANTS_EACH_FACT)
        windows_list_blocks(planner->recording, window->id, false, request->agent, &blocks);
    bool is_read =
        may_sum(planner, window, window->time, range) && read_whole(planner, window, &blocks);
    if (!is_read && windows_is_thin(planner->recording, window))
        read_thin(planner, window, &blocks, range);
    else if (!is_read)
        read_slices(planner, window, &blocks, range, &rest);
    array_fini(&blocks);

    window_list children = {0};
    if (window->level && rest.count) {
        windows_read_children(planner->recording, window->id, &children);
        if (!children.count && windows_is_thin(planner->recording, window))
            planner->has_lost_a_window = true;
        else if (!children.count)
            note_failure(planner, window, 0);
    }
    array_each(part, &rest) {
        if (!window->level)
            read_raw(planner, window, *part);
        array_each(child, &children)
            if (child->level < MIN(window->level, 64) && !planner->has_ended)
                read_window(planner, child, *part);
    }
    array_fini(&children);
    array_fini(&rest);
}

void planner_read(struct planner *planner, const window_list *windows,
                  const struct fact_request *request)
{
    planner->request = request;
    planner->has_ended = false;
    array_each(window, windows)
        if (!planner->has_ended)
            read_window(planner, window, request->range);
}
