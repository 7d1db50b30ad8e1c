// A leaf's dictionary has the names of every job, so windows cannot be copied. The selected facts
// are read a minute at a time, and written into new ones.
#include "query/cut.h"

#include "query/catalog.h"
#include "query/coverage.h"
#include "query/selector.h"
#include "store/cut.h"
#include "store/window_writer.h"

#define COPIED_KINDS (KIND_BIT(FACTS_OPEN_TASKS) - 1)

struct cutter {
    struct profile *profile;
    struct recording *recording;
    struct time_range whole, minute;
    struct selector selector;
    struct window_writer writer;
    struct map ids[TYPE_STRING + 1]; // from the profile's to the writer's, plus 1
    struct facts kept;
    int64_t *sampled_ns; // by node
};

struct time_range cut_find_time(struct profile *profile)
{
    struct time_range time = {0};
    profile_load_totals(profile);
    array_each(process, &profile->processes)
        if (process->seen.end_ns)
            time_range_include(&time, process->seen);
    time.end_ns += time.end_ns ? SECOND : 0; // for the deaths
    return time_range_intersect(time, profile_range(profile));
}

struct run cut_describe_run(const struct profile *profile, struct time_range time)
{
    struct run run = profile->run;
    run.started_real_ns += time.start_ns;
    run.started_monotonic_ns += time.start_ns;
    run.settings.keep_ns = 0;
    return run;
}

static uint32_t copy_string(struct cutter *cutter, uint32_t id)
{
    return dictionary_add_string(&cutter->writer.dictionary,
                                 dictionary_string(&cutter->profile->dictionary, id));
}

static uint32_t copy_process(struct cutter *cutter, uint32_t id)
{
    struct process_row row = dictionary_process(&cutter->profile->dictionary, id);
    row.node = cutter->profile->nodes.items[row.node].id;
    row.title = copy_string(cutter, row.title);
    row.python = copy_string(cutter, row.python);
    row.labels = copy_string(cutter, row.labels);
    row.command = copy_string(cutter, row.command);
    cut_add_process(cutter->recording, (int64_t)row.node, row.pid, row.start_ticks);
    return dictionary_add_process(&cutter->writer.dictionary, row);
}

static uint32_t copy_id(struct cutter *cutter, enum field_type type, uint32_t id)
{
    struct dictionary *from = &cutter->profile->dictionary, *to = &cutter->writer.dictionary;
    if (type == TYPE_THREAD_ROW) {
        struct thread_row row = dictionary_thread(from, id);
        return dictionary_add_thread(to,
                                     (struct thread_row){copy_process(cutter, row.process), row.tid,
                                                         copy_string(cutter, row.name)});
    }
    return type == TYPE_PROCESS_ROW ? copy_process(cutter, id)
           : type == TYPE_STACK     ? dictionary_copy_stack(to, from, id)
                                    : copy_string(cutter, id);
}

static struct fact copy_fact(struct cutter *cutter, const struct facts *facts, size_t row)
{
    struct time_range time = facts_time(facts, row), whole = cutter->whole;
    struct fact fact = {0};
    each_field(field, cutter->kept.fields) {
        enum field_type type = field_specs[field].type;
        int64_t value = facts->columns[field][row];
        if (type <= TYPE_STRING && !map_get(&cutter->ids[type], value))
            map_put(&cutter->ids[type], value, copy_id(cutter, type, value) + 1);
        bool is_shared = type == TYPE_SUM && time.end_ns > time.start_ns;
        fact.at[field] = type <= TYPE_STRING ? (int64_t)map_get(&cutter->ids[type], value) - 1
                         : is_shared         ? fact_share(value, time, whole)
                                             : value;
        if (type == TYPE_TEXT && value) {
            if (*array_last(&cutter->kept.texts) != facts->texts.items[value])
                array_push(&cutter->kept.texts, facts->texts.items[value]);
            fact.at[field] = (int64_t)cutter->kept.texts.count - 1;
        }
    }
    fact.at[FIELD_START] = MAX(time.start_ns, whole.start_ns) - whole.start_ns;
    fact.at[FIELD_END] = MIN(time.end_ns, whole.end_ns) - whole.start_ns;
    return fact;
}

// Each fact goes into the minute that it starts in.
static void take_facts(void *context, struct facts *facts, struct time_range range)
{
    struct cutter *cutter = context;
    struct facts *kept = &cutter->kept;
    uint32_t node = 0;
    selector_choose(&cutter->selector, facts, range);
    facts_reset(kept, facts->kind, fields_recorded(facts->kind));
    array_each(row, &cutter->selector.rows) {
        if (MAX(FACT(facts, START, *row), cutter->whole.start_ns) < cutter->minute.start_ns)
            continue;
        struct fact fact = copy_fact(cutter, facts, *row);
        node =
            dictionary_process(&cutter->profile->dictionary, FACT(facts, PROCESS_ROW, *row)).node;
        cutter->sampled_ns[node] +=
            facts->kind == FACTS_SAMPLES ? fact.at[FIELD_END] - fact.at[FIELD_START] : 0;
        facts_push(kept, &fact);
    }
    int64_t agent = cutter->profile->nodes.items[node].id;
    if (facts->kind != FACTS_TASKS) {
        window_writer_add_facts(&cutter->writer, agent, kept);
        return;
    }
    struct task_runs pieces = {&cutter->writer.dictionary,
                               .period_ns = cutter->profile->run.nominal_period_ns};
    for (size_t row = 0; row < kept->count; row++)
        task_runs_add_piece(&pieces, kept, row, ALL_TIME);
    window_writer_add_pieces(&cutter->writer, agent, &pieces);
    task_runs_fini(&pieces);
}

static void add_coverage(struct cutter *cutter, const struct coverage *coverage)
{
    const struct profile *profile = cutter->profile;
    for (size_t node = 0; node < coverage->count; node++) {
        array_each(range, &coverage->nodes[node].ranges) {
            struct time_range time = time_range_intersect(*range, cutter->minute);
            int64_t origin_ns = cutter->whole.start_ns;
            if (time.end_ns > time.start_ns)
                window_writer_add_coverage(
                    &cutter->writer,
                    (struct covered){profile->nodes.items[node].id,
                                     {time.start_ns - origin_ns, time.end_ns - origin_ns},
                                     coverage->nodes[node].clock_error_ns,
                                     profile->run.nominal_period_ns});
        }
    }
}

static void cut_minute(struct cutter *cutter, const struct coverage *coverage)
{
    struct window_writer *writer = &cutter->writer;
    window_writer_init(writer, cutter->profile->run.nominal_period_ns);
    add_coverage(cutter, coverage);
    if (writer->covered.count) {
        cutter->selector.filter.range = cutter->minute;
        selector_read(&cutter->selector,
                      (struct fact_request){COPIED_KINDS, ~(field_set)0 >> (64 - FIELD_FAMILY_ROW),
                                            .wants = WANTS_EACH_FACT, .context = cutter,
                                            .take = take_facts,
                                            .progress = cutter->profile->progress});
        window_writer_close(writer);
        writer->window.id = windows_begin(cutter->recording, 0);
        windows_add_blocks(cutter->recording, writer->window.id, &writer->blocks);
        windows_close(cutter->recording, &writer->window);
    }
    for (uint32_t i = 0; i < intern_count(&writer->dictionary.frames); i++)
        cut_add_file(
            cutter->recording,
            dictionary_string(&writer->dictionary, dictionary_frame(&writer->dictionary, i).file));
    window_writer_fini(writer);
    for (size_t i = 0; i < COUNT_OF(cutter->ids); i++)
        map_fini(&cutter->ids[i]);
}

// Its agent's counts are of its whole life.
static void add_node(struct cutter *cutter, size_t index, const struct node_coverage *coverage)
{
    struct node_row node = cutter->profile->nodes.items[index];
    int64_t period_ns = node.counts.ticks ? MAX(node.counts.stored_ns / node.counts.ticks, 1)
                                          : cutter->profile->run.nominal_period_ns;
    node.counts.stored_ns = coverage->covered_ns;
    node.counts.ticks = coverage->covered_ns / period_ns;
    node.counts.samples = cutter->sampled_ns[index] / period_ns;
    cut_add_node(cutter->recording, &node);
}

bool cut_write(struct profile *profile, struct time_range time, struct recording *recording,
               struct error *error)
{
    struct cut_source source = {catalog_folder(profile), time};
    if (!cut_begin(recording, source, error))
        return false;
    struct cutter cutter = {profile, recording, time,
                            .sampled_ns = allocate(profile->nodes.count + 1, sizeof(int64_t))};
    struct coverage coverage;
    coverage_init(&coverage, profile);
    selector_init(&cutter.selector, profile, (struct filter){0});
    for (int64_t start_ns = time.start_ns; start_ns < time.end_ns; start_ns += LEAF_NS) {
        cutter.minute = (struct time_range){start_ns, MIN(start_ns + LEAF_NS, time.end_ns)};
        cut_minute(&cutter, &coverage);
    }
    for (size_t node = 0; node < coverage.count; node++)
        if (coverage.nodes[node].covered_ns)
            add_node(&cutter, node, &coverage.nodes[node]);
    selector_fini(&cutter.selector);
    coverage_fini(&coverage);
    facts_fini(&cutter.kept);
    free(cutter.sampled_ns);
    return profile_check(profile, error) && cut_end(recording, source, error);
}
