#include "store/window_writer.h"

#include "facts/event_kinds.h"
#include "facts/task_sweep.h"
#include "model/role.h"
#include "store/planner.h"

#include <string.h>

#define SAMPLES_IN_A_BLOCK 2048   // at least; fewer would pack badly
#define MAX_LEAF_BYTES (64 * MIB) // of batches
#define MAX_LEAF_DICTIONARY_SIZE (24 * MIB)
#define MAX_DICTIONARY_SIZE (56 * MIB)
#define SLICES_OF_A_COARSE_WINDOW 64
// The rollup in detail is kept only with so many times fewer rows than it has samples, and than
// were read to make it; give or take a few.
#define DETAIL_SAVING_ON_SAMPLES 16
#define DETAIL_SAVING_ON_ROWS 3
#define FEW_ROWS 2000

void window_writer_init(struct window_writer *writer, int64_t period_ns)
{
    *writer = (struct window_writer){.open_runs = {&writer->dictionary, .period_ns = period_ns}};
    dictionary_init(&writer->dictionary);
    code_sites_init(&writer->sites, &writer->dictionary, rulebook_of_frameworks());
}

void window_writer_fini(struct window_writer *writer)
{
    block_list_clear(&writer->blocks);
    code_sites_fini(&writer->sites);
    dictionary_fini(&writer->dictionary);
    array_each(rollup, &writer->rollups)
        rollup_fini(rollup);
    array_fini(&writer->rollups);
    task_runs_fini(&writer->open_runs);
    array_fini(&writer->covered);
    map_fini(&writer->families);
    array_fini(&writer->family_rows);
}

static void begin_rollups(struct window_writer *writer, int64_t step_ns)
{
    array_extend_to(&writer->rollups, rollup_spec_count - 1);
    for (size_t i = 0; i < rollup_spec_count; i++)
        rollup_init(&writer->rollups.items[i], &rollup_specs[i],
                    writer->keeps_families ? 0 : FIELD(FAMILY_ROW), !writer->window.level, step_ns);
}

// By the labels from which query/jobs.c tells a job. A framework's process that has no job yet may
// get any, so it stands alone.
static uint64_t hash_family(const struct dictionary *dictionary, uint32_t id)
{
    static const char *const keys[] = {"job", LABEL_JOB, LABEL_JOB_SCOPE};
    struct process_row row = dictionary_process(dictionary, id);
    const char *labels = dictionary_string(dictionary, row.labels);
    struct label label;
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (labels_find(labels, keys[i], &label))
            hash = hash_bytes(hash + i, label.value, strlen(label.value));
    if (hash)
        return hash;
    bool has_root = role_is_plain(row.role) && labels_find(labels, LABEL_ROOT, &label);
    return has_root ? hash_bytes(hash_mix(row.node, 0), label.value, strlen(label.value))
                    : process_identity(dictionary, id);
}

static void add_families(struct window_writer *writer, struct facts *facts)
{
    if (!writer->keeps_families || (facts->kind != FACTS_SAMPLES && facts->kind != FACTS_TASKS) ||
        !(facts->fields & (FIELD(FAMILY_ROW) | FIELD(PROCESS_ROW))))
        return;
    const int64_t *rows =
        facts->columns[facts->fields & FIELD(PROCESS_ROW) ? FIELD_PROCESS_ROW : FIELD_FAMILY_ROW];
    facts_add_columns(facts, FIELD(FAMILY_ROW));
    for (size_t row = 0; row < facts->count; row++) {
        array_extend_to(&writer->family_rows, (size_t)rows[row]);
        uint32_t *known = &writer->family_rows.items[rows[row]];
        if (!*known) {
            uint64_t hash = hash_family(&writer->dictionary, rows[row]);
            if (!map_get(&writer->families, hash))
                map_put(&writer->families, hash, rows[row] + 1);
            *known = map_get(&writer->families, hash);
        }
        FACT(facts, FAMILY_ROW, row) = *known - 1;
    }
}

static void roll_up(struct window_writer *writer, struct facts *facts)
{
    add_families(writer, facts);
    array_each(rollup, &writer->rollups)
        if (rollup->spec->kind == facts->kind)
            rollup_add(rollup, facts, ALL_TIME);
}

// Sums the runs that are whole, and keeps the other pieces of a framework's tasks.
static void roll_up_runs(struct window_writer *writer, const struct task_runs *runs,
                         const covered_list *covered)
{
    struct facts whole = {0};
    facts_reset(&whole, FACTS_TASKS, TASK_RUN_LABELS | TASK_RUN_METRICS);
    array_each(run, &runs->list) {
        uint32_t agent = dictionary_process(&writer->dictionary, run->process_row).node;
        if (task_run_is_own(run) &&
            task_run_is_whole(run, covered_find(covered, agent, run->time.start_ns),
                              runs->period_ns))
            task_runs_push_fact(runs, run, &whole);
        else if (task_run_is_own(run))
            task_runs_add(&writer->open_runs, *run, task_run_name(runs, run));
    }
    roll_up(writer, &whole);
    facts_fini(&whole);
}

static int by_thread_and_time(const void *a, const void *b)
{
    const struct task_run *first = a, *second = b;
    int order = COMPARE(first->thread_row, second->thread_row);
    return order ? order : COMPARE(first->time.start_ns, second->time.start_ns);
}

static void write_pieces(struct window_writer *writer, struct task_runs *runs, struct block model)
{
    struct facts facts = {0};
    facts_reset(&facts, model.kind, model.fields = fields_recorded(model.kind));
    array_sort(&runs->list, by_thread_and_time); // which packs best
    array_each(run, &runs->list)
        task_runs_push_fact(runs, run, &facts);
    if (facts.count)
        block_list_add(&writer->blocks, model, &facts, NULL);
    facts_fini(&facts);
}

static void add_raw(struct window_writer *writer, int64_t agent, const struct alignment *alignment,
                    struct facts *facts)
{
    if (!facts->count)
        return;
    for (size_t row = 0; facts->kind == FACTS_EVENTS && row < facts->count; row++)
        writer->window.has_timed_tasks |= event_kind(FACT(facts, EVENT_KIND, row))->is_timed_task;
    size_t first = writer->blocks.count;
    block_list_add(&writer->blocks,
                   (struct block){.kind = facts->kind, facts->fields, STEP_RAW, .agent = agent},
                   facts, alignment);
    for (size_t i = first; i < writer->blocks.count; i++)
        time_range_include(facts->kind == FACTS_EVENTS ? &writer->window.events
                                                       : &writer->window.time,
                           writer->blocks.items[i].time);
    if (alignment)
        alignment_finish_facts(alignment, fields_known(facts->kind), facts);
    else
        facts_compute(facts, fields_known(facts->kind));
    roll_up(writer, facts);
}

// Blocks end with the slices of rollups, so that the end of a range is in few of them.
static void add_samples(struct window_writer *writer, struct segment *segment,
                        struct time_range time)
{
    int64_t step_ns = FINEST_SLICE_NS / 4, length_ns = time.end_ns - time.start_ns;
    while (step_ns < length_ns &&
           (double)segment->span_count * (double)step_ns < SAMPLES_IN_A_BLOCK * (double)length_ns)
        step_ns *= 2;
    struct facts samples = {0};
    for (int64_t end_ns = time.start_ns; end_ns != INT64_MAX;) {
        end_ns = time_round_up(end_ns + 1, step_ns);
        end_ns = end_ns < time.end_ns && step_ns < length_ns ? end_ns : INT64_MAX;
        segment_take_samples(
            segment, end_ns < INT64_MAX ? segment->row.start_ns + (end_ns - time.start_ns) : end_ns,
            &samples);
        add_raw(writer, segment->row.agent, &segment->alignment, &samples);
    }
    facts_fini(&samples);
}

static void add_runs(struct window_writer *writer, struct segment *segment, struct covered covered,
                     struct task_runs *pieces)
{
    struct task_runs runs = {&writer->dictionary, .period_ns = writer->open_runs.period_ns};
    *pieces = runs;
    segment_find_runs(segment, pieces);
    array_each(piece, &pieces->list)
        task_runs_add(&runs, *piece, task_run_name(pieces, piece));
    task_runs_join(&runs);
    array_each(run, &runs.list)
        run->seen = run->time;
    struct task_sweep sweep;
    task_sweep_init(&sweep, &runs);
    task_sweep_add_memory(&sweep, &segment->memory);
    task_sweep_fini(&sweep);
    write_pieces(
        writer, &runs,
        (struct block){.kind = FACTS_TASKS, .step_ns = STEP_RAW, .agent = segment->row.agent});
    roll_up_runs(writer, &runs, &(covered_list){&covered, 1, 1});
    task_runs_fini(&runs);
}

bool window_writer_has_room(const struct window_writer *writer, const struct segment_row *segment,
                            int64_t leaf_ns)
{
    // An agent's next segment starts about that much later, and belongs in the next window.
    return !writer->rollups.count ||
           (llabs(segment->run_start_ns - writer->first_ns) < leaf_ns - leaf_ns / 32 &&
            writer->bytes < (int64_t)MAX_LEAF_BYTES &&
            dictionary_size(&writer->dictionary) < MAX_LEAF_DICTIONARY_SIZE);
}

void window_writer_add_coverage(struct window_writer *writer, struct covered covered)
{
    if (!writer->rollups.count)
        begin_rollups(writer, FINEST_SLICE_NS);
    array_push(&writer->covered, covered);
    time_range_include(&writer->window.time,
                       (struct time_range){covered.time.start_ns,
                                           MAX(covered.time.end_ns, covered.time.start_ns + 1)});
}

void window_writer_add_facts(struct window_writer *writer, int64_t agent, struct facts *facts)
{
    writer->window.samples += facts->kind == FACTS_SAMPLES ? (int64_t)facts->count : 0;
    add_raw(writer, agent, NULL, facts);
}

void window_writer_add_pieces(struct window_writer *writer, int64_t agent, struct task_runs *pieces)
{
    task_runs_join(pieces);
    write_pieces(writer, pieces,
                 (struct block){.kind = FACTS_TASKS, .step_ns = STEP_RAW, .agent = agent});
    roll_up_runs(writer, pieces, &writer->covered);
}

void window_writer_add_segment(struct window_writer *writer, struct segment *segment,
                               struct task_runs *pieces)
{
    if (!writer->rollups.count)
        writer->first_ns = segment->row.run_start_ns;
    segment_decode(segment, &writer->sites);
    struct window *window = &writer->window;
    struct covered covered = segment_coverage(&segment->row, &segment->alignment);
    window_writer_add_coverage(writer, covered);
    writer->bytes += segment->row.batch_bytes;
    window->samples = MIN(window->samples + segment->row.samples, MAX_AMOUNT);
    window->damaged += segment->is_damaged;

    add_samples(writer, segment, covered.time);
    struct facts *others[] = {&segment->gpu_samples, &segment->usage, &segment->memory,
                              &segment->gauges, &segment->events};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        add_raw(writer, segment->row.agent, &segment->alignment, others[i]);
    add_runs(writer, segment, covered, pieces);
}

struct summing {
    struct window_writer *writer;
    struct rollup *rollup;
};

static void take_for_rollup(void *context, struct facts *facts, struct time_range range)
{
    const struct summing *summing = context;
    // Pieces of runs come only in place of a damaged rollup, which fails the window.
    if (!facts->is_rollup && facts->kind == FACTS_TASKS)
        return;
    if (summing->rollup->labels & FIELD(FAMILY_ROW))
        add_families(summing->writer, facts);
    rollup_add(summing->rollup, facts, range);
}

static void read_into(struct summing summing, struct planner *planner, const window_list *children,
                      int64_t agent)
{
    const struct rollup *rollup = summing.rollup;
    planner_read(planner, children,
                 &(struct fact_request){KIND_BIT(rollup->spec->kind),
                                        rollup->labels | rollup->spec->metrics, ALL_TIME,
                                        WANTS_SUMS, rollup->sums.grid, .agent = agent,
                                        .context = &summing, .take = take_for_rollup});
}

struct loose_ends {
    struct window_writer *writer;
    struct task_runs pieces;
};

static void take_loose_ends(void *context, struct facts *facts, struct time_range range)
{
    struct loose_ends *ends = context;
    if (facts->kind == FACTS_COVERAGE)
        covered_add_facts(&ends->writer->covered, facts, &ends->writer->dictionary);
    for (size_t row = 0; facts->kind == FACTS_OPEN_TASKS && row < facts->count; row++)
        task_runs_add_piece(&ends->pieces, facts, row, range);
}

static void join_loose_ends(struct window_writer *writer, struct planner *planner,
                            const window_list *children)
{
    struct loose_ends ends = {writer, writer->open_runs};
    struct fact_request request = {KIND_BIT(FACTS_COVERAGE), fields_recorded(FACTS_COVERAGE),
                                   ALL_TIME, .context = &ends, .take = take_loose_ends};
    planner_read(planner, children, &request);
    request.kinds = KIND_BIT(FACTS_TASKS) | KIND_BIT(FACTS_OPEN_TASKS);
    request.fields = FIELD(FACTS);
    planner_read(planner, children, &request);
    covered_join(&writer->covered);
    task_runs_join(&ends.pieces);
    roll_up_runs(writer, &ends.pieces, &writer->covered);
    task_runs_fini(&ends.pieces);
}

// Else a coarse child's raw samples would be read again at every level.
static bool all_have_detail(struct recording *recording, const window_list *children)
{
    block_list blocks = {0};
    bool all_do = true;
    array_each(child, children) {
        bool does = !child->level;
        windows_list_blocks(recording, child->id, false, 0, &blocks);
        array_each(block, &blocks)
            does |= block->agent != 0;
        all_do &= does;
    }
    array_fini(&blocks);
    return all_do;
}

// For every agent, or for none: it gives up as soon as it saves too little.
static void add_detail(struct window_writer *writer, struct planner *planner,
                       const window_list *children)
{
    block_list blocks = {0};
    double saved = FEW_ROWS;
    array_each(covered, &writer->covered) {
        if (saved < 0 || (covered > writer->covered.items && covered[-1].node == covered->node))
            continue;
        struct rollup rollup;
        rollup_init(&rollup, &rollup_in_detail, 0, false, 0);
        read_into((struct summing){writer, &rollup}, planner, children, covered->node);
        double samples = aggregate_sum(&rollup.sums, FIELD_FACTS);
        saved += MIN(samples / DETAIL_SAVING_ON_SAMPLES,
                     (double)rollup.rows_added / DETAIL_SAVING_ON_ROWS) -
                 (double)rollup.sums.count;
        if (saved >= 0)
            rollup_write(&rollup, writer->window.time, covered->node, &blocks);
        rollup_fini(&rollup);
    }
    while (saved >= 0 && blocks.count)
        array_push(&writer->blocks, blocks.items[--blocks.count]);
    block_list_clear(&blocks);
}

bool window_writer_add_children(struct window_writer *writer, struct recording *recording,
                                const window_list *children)
{
    array_each(child, children)
        window_include(&writer->window, child);
    int64_t step_ns = time_grid_cover(writer->window.time, SLICES_OF_A_COARSE_WINDOW).step_ns;
    begin_rollups(writer, MAX(step_ns, FINEST_SLICE_NS));

    struct planner planner = {recording, .dictionary = &writer->dictionary};
    array_each(rollup, &writer->rollups)
        read_into((struct summing){writer, rollup}, &planner, children, 0);
    join_loose_ends(writer, &planner, children);
    if (all_have_detail(recording, children))
        add_detail(writer, &planner, children);
    bool is_whole = !planner.damaged.count && !planner.has_lost_a_window;
    planner_fini(&planner);
    return is_whole && dictionary_size(&writer->dictionary) < MAX_DICTIONARY_SIZE;
}

void window_writer_close(struct window_writer *writer)
{
    struct time_range time = writer->window.time;
    array_each(rollup, &writer->rollups)
        rollup_write(rollup, time, 0, &writer->blocks);
    write_pieces(writer, &writer->open_runs,
                 (struct block){.kind = FACTS_OPEN_TASKS, .time = time});

    struct facts facts = {0};
    covered_join(&writer->covered);
    covered_to_facts(&writer->covered, &writer->dictionary, &facts);
    block_list_add(&writer->blocks,
                   (struct block){.kind = FACTS_COVERAGE, facts.fields, .time = time}, &facts,
                   NULL);
    facts_fini(&facts);

    struct arena arena = {0};
    struct block dictionary = {.kind = KIND_DICTIONARY, .time = time};
    message_pack_compressed(
        &dictionary_export(&writer->dictionary, &DICTIONARY_START, &arena)->base,
        &dictionary.bytes);
    array_push(&writer->blocks, dictionary);
    arena_fini(&arena);
}
