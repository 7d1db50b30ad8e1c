#include "store/segment.h"

#include "common/text.h"
#include "facts/task_group.h"
#include "store/sql.h"

#define MOVES_OF_AN_ACTIVE_THREAD 3
// Several times what an agent lets a segment grow to.
#define MAX_FACTS (16 * 1000 * 1000)
#define MAX_TEXT_SIZE (256 * MIB)
#define MAX_DICTIONARY_SIZE (40 * MIB) // with the rest of its window

bool segment_init(struct segment *segment, struct recording *recording, const struct run *run,
                  const struct segment_row *row)
{
    *segment = (struct segment){.row = *row};
    alignment_load(&segment->alignment, recording, run, row);
    sqlite3_stmt *query =
        sql_query(recording, "SELECT data FROM batches WHERE segment = ? ORDER BY id",
                  VALUES(INTEGER(row->id)));
    while (sql_step(recording, query)) {
        array_push(&segment->batches, (struct buffer){0});
        row_blob(&(struct row){.query = query}, array_last(&segment->batches));
    }
    return segment->batches.count;
}

void segment_fini(struct segment *segment)
{
    alignment_fini(&segment->alignment);
    array_each(batch, &segment->batches)
        buffer_fini(batch);
    array_fini(&segment->batches);
    decoder_fini(&segment->decoder);
    array_each(thread, &segment->threads)
        array_fini(&thread->spans);
    array_fini(&segment->threads);
    map_fini(&segment->thread_numbers);
    map_fini(&segment->identities);
    array_fini(&segment->groups);
    facts_fini(&segment->gpu_samples);
    facts_fini(&segment->usage);
    facts_fini(&segment->memory);
    facts_fini(&segment->gauges);
    facts_fini(&segment->events);
}

struct covered segment_coverage(const struct segment_row *row, const struct alignment *alignment)
{
    return (struct covered){
        row->agent,
        alignment_apply_range(alignment, (struct time_range){row->start_ns, row->end_ns}),
        alignment_bound_ns(alignment, row->start_ns, row->end_ns),
        CLAMP(row->period_ns, 0, MAX_PERIOD_NS)};
}

static struct thread_row describe_thread(const struct segment *segment, uint32_t row)
{
    return dictionary_thread(segment->sites->dictionary, row);
}

// A rename gives a thread a new row, and must not make it a new thread.
static size_t find_thread(struct segment *segment, uint32_t row)
{
    uint64_t number = map_get(&segment->thread_numbers, row);
    if (!number) {
        struct thread_row thread = describe_thread(segment, row);
        uint64_t identity =
            hash_mix(process_identity(segment->sites->dictionary, thread.process), thread.tid);
        if (!(number = map_get(&segment->identities, identity)))
            map_put(&segment->identities, identity, number = segment->threads.count + 1);
        map_put(&segment->thread_numbers, row, number);
        array_extend_to(&segment->threads, number - 1);
        segment->threads.items[number - 1].row = row;
    }
    return number - 1;
}

static uint32_t find_group(struct segment *segment, struct sample sample)
{
    array_extend_to(&segment->groups, sample.task);
    uint32_t *number = &segment->groups.items[sample.task];
    if (!*number) {
        struct buffer group = {0};
        const char *name = segment->decoder.strings.items[sample.task].text;
        *number =
            1 + (*name ? dictionary_add_string(
                             segment->sites->dictionary,
                             task_group(name, sample.task_source & ~TASK_SOURCE_HELPER, &group))
                       : EMPTY_STRING);
        buffer_fini(&group);
    }
    return *number - 1;
}

static enum thread_role role_outside_tasks(const struct segment *segment, uint32_t row,
                                           bool is_parked)
{
    struct thread_row thread = describe_thread(segment, row);
    return thread.tid == dictionary_process(segment->sites->dictionary, thread.process).pid
               ? THREAD_ROLE_MAIN
           : is_parked ? THREAD_ROLE_PARKED
                       : THREAD_ROLE_ACTIVE;
}

static void add_span(void *context, const struct span *span)
{
    struct segment *segment = context;
    // A batch has each thread's spans together.
    if (!segment->span_count || span->thread != segment->last_row)
        segment->last_thread = find_thread(segment, segment->last_row = span->thread);
    struct segment_thread *thread = &segment->threads.items[segment->last_thread];
    array_push(&thread->spans, *span);
    thread->wall_ns += span->weight_ns;
    segment->span_count++;
}

static void add_fact(struct segment *segment, struct facts *facts, const struct fact *fact)
{
    facts_push(facts, fact);
    segment->other_count++;
}

static void add_usage(void *context, const struct usage *usage)
{
    struct segment *segment = context;
    size_t index = find_thread(segment, usage->thread);
    struct segment_thread *thread = &segment->threads.items[index];
    thread->cpu_ns = MIN(thread->cpu_ns + (int64_t)usage->cpu_ns, MAX_AMOUNT);
    thread->starved_ns = MIN(thread->starved_ns + (int64_t)usage->starved_ns, MAX_AMOUNT);
    add_fact(segment, &segment->usage,
             &(struct fact){{
                 [FIELD_START] = usage->start_ns,
                 [FIELD_END] = usage->end_ns,
                 [FIELD_PROCESS_ROW] = describe_thread(context, usage->thread).process,
                 [FIELD_THREAD_ROW] = usage->thread,
                 [FIELD_CPU_NS] = (int64_t)usage->cpu_ns,
                 [FIELD_STARVED_NS] = (int64_t)usage->starved_ns,
             }});
}

static void add_rss(void *context, const struct rss_interval *level)
{
    add_fact(context, &((struct segment *)context)->memory,
             &(struct fact){{
                 [FIELD_START] = level->start_ns,
                 [FIELD_END] = level->end_ns,
                 [FIELD_PROCESS_ROW] = level->process,
                 [FIELD_PRIVATE_KIB] = level->rss.private_kib,
                 [FIELD_SHARED_KIB] = level->rss.shared_kib,
                 [FIELD_LIMIT] = level->rss.limit_kib,
             }});
}

static int64_t add_text(struct segment *segment, struct facts *facts, const char *text)
{
    size_t last = facts->texts.count - 1;
    for (size_t i = last - MIN(last, 1); i <= last; i++)
        if (text_equal(facts->texts.items[i], text))
            return (int64_t)i;
    array_push(&facts->texts, arena_text(&segment->decoder.texts, text));
    return (int64_t)last + 1;
}

static void add_event(void *context, const struct event *event)
{
    struct segment *segment = context;
    struct fact fact = {{
        [FIELD_START] = event->start_ns,
        [FIELD_END] = event->end_ns,
        [FIELD_PROCESS_ROW] = event->process,
        [FIELD_EVENT_KIND] = (uint32_t)event->kind,
        [FIELD_TID] = event->tid,
    }};
    fact.at[FIELD_NAME] = add_text(segment, &segment->events, event->name);
    fact.at[FIELD_DETAILS] =
        *event->details ? add_text(segment, &segment->events, event->details) : 0;
    add_fact(segment, &segment->events, &fact);
}

static void add_reading(void *context, const struct reading *reading)
{
    struct segment *segment = context;
    struct process_row node = {.node = segment->row.agent};
    add_fact(
        segment, &segment->gauges,
        &(struct fact){{
            [FIELD_START] = reading->start_ns,
            [FIELD_END] = reading->end_ns,
            [FIELD_PROCESS_ROW] = reading->process == WHOLE_NODE
                                      ? dictionary_add_process(segment->sites->dictionary, node)
                                      : reading->process,
            [FIELD_GAUGE] = reading->gauge,
            [FIELD_DEVICE] = reading->device,
            [FIELD_VALUE] = reading->value,
            [FIELD_LIMIT] = reading->limit,
        }});
}

static enum thread_role role_of(struct sample sample, enum thread_role outside_tasks)
{
    return sample.task_source && sample_has_own_task(sample) ? THREAD_ROLE_TASK : outside_tasks;
}

static void add_gpu_sample(void *context, const struct gpu_sample *used)
{
    struct segment *segment = context;
    add_fact(segment, &segment->gpu_samples,
             &(struct fact){{
                 [FIELD_START] = used->time_ns,
                 [FIELD_END] = used->time_ns,
                 [FIELD_PROCESS_ROW] = describe_thread(segment, used->thread).process,
                 [FIELD_THREAD_ROW] = used->thread,
                 [FIELD_STACK] = used->sample.stack,
                 [FIELD_STATE] = used->sample.state,
                 [FIELD_NAME] = used->sample.task,
                 [FIELD_TASK_GROUP] = find_group(segment, used->sample),
                 [FIELD_TASK_SOURCE] = used->sample.task_source,
                 [FIELD_THREAD_ROLE] =
                     role_of(used->sample, role_outside_tasks(segment, used->thread, false)),
                 [FIELD_GPU_NS] = used->gpu_ns,
                 [FIELD_GPU_KIB] = used->gpu_kib,
             }});
}

static uint32_t find_agent(void *context, uint32_t claimed)
{
    (void)claimed;
    return ((const struct segment *)context)->row.agent;
}

static int by_time(const void *a, const void *b)
{
    const struct span *first = a, *second = b;
    int order = COMPARE(first->start_ns, second->start_ns);
    return order ? order : COMPARE(first->weight_ns, second->weight_ns);
}

static void review_thread(struct segment_thread *thread)
{
    size_t moves = 0;
    bool is_in_order = true; // a thread with two rows may not be
    for (size_t i = 1; i < thread->spans.count; i++) {
        const struct span *span = &thread->spans.items[i];
        moves += span->sample.stack != span[-1].sample.stack;
        is_in_order &= span->start_ns >= span[-1].start_ns;
    }
    if (!is_in_order)
        array_sort(&thread->spans, by_time);
    thread->is_parked = moves < MOVES_OF_AN_ACTIVE_THREAD;
}

static void reset_samples(const struct segment *segment, struct facts *facts)
{
    facts_reset(facts, FACTS_SAMPLES, fields_recorded(FACTS_SAMPLES));
    for (size_t i = 1; i < segment->decoder.strings.count; i++)
        array_push(&facts->texts, segment->decoder.strings.items[i].text);
}

void segment_decode(struct segment *segment, struct code_sites *sites)
{
    segment->sites = sites;
    facts_reset(&segment->gpu_samples, FACTS_SAMPLES, fields_recorded(FACTS_SAMPLES));
    facts_reset(&segment->usage, FACTS_USAGE, fields_recorded(FACTS_USAGE));
    facts_reset(&segment->memory, FACTS_MEMORY, fields_recorded(FACTS_MEMORY));
    facts_reset(&segment->gauges, FACTS_GAUGES, fields_recorded(FACTS_GAUGES));
    facts_reset(&segment->events, FACTS_EVENTS, fields_recorded(FACTS_EVENTS));
    struct decoder *decoder = &segment->decoder;
    decoder_init(decoder, sites->dictionary,
                 (struct decoder_sink){segment, add_span, add_usage, add_rss, add_event,
                                       add_reading, add_gpu_sample, find_agent});
    array_each(batch, &segment->batches)
        segment->is_damaged = segment->is_damaged ||
                              segment->span_count + segment->other_count > MAX_FACTS ||
                              decoder->texts.size > MAX_TEXT_SIZE ||
                              dictionary_size(sites->dictionary) > MAX_DICTIONARY_SIZE ||
                              !decoder_add_batch(decoder, batch->bytes, batch->size);
    decoder_end(decoder);
    array_each(thread, &segment->threads)
        review_thread(thread);
    size_t gpu_count = segment->gpu_samples.count;
    reset_samples(segment, &segment->gpu_samples); // for the names of their tasks
    segment->gpu_samples.count = gpu_count;
}

// Outside a task, the usage has it.
static int64_t task_cpu_ns(const struct span *span)
{
    return span->sample.task ? span->cpu_ns / MICROSECOND * MICROSECOND : 0;
}

// Counts the thread's moves into another kind of task or function, or into work or out of it.
static void count_entries(struct segment_thread *thread, struct code_site site, struct facts *facts,
                          size_t row)
{
    bool is_at_work =
        code_site_is_work(site, FACT(facts, STATE, row), FACT(facts, THREAD_ROLE, row), true);
    uint32_t group = FACT(facts, TASK_SOURCE, row) == TASK_SOURCE_ASYNCIO
                         ? EMPTY_STRING
                         : FACT(facts, TASK_GROUP, row);
    bool enters_task =
        FACT(facts, BEGINS_TASK, row) || group != thread->group || is_at_work != thread->is_at_work;
    FACT(facts, TASK_ENTRIES, row) = enters_task;
    FACT(facts, FUNCTION_ENTRIES, row) = enters_task | (site.function != thread->function);
    thread->group = group;
    thread->is_at_work = is_at_work;
    thread->function = site.function;
}

static uint32_t find_wait(struct segment *segment, struct code_site site, struct sample sample)
{
    const char *name =
        site.activity == ACTIVITY_COLLECTIVE ? "collective"
        : site.waits_for_gpu && sample.state != STATE_PYTHON && sample.state != STATE_GIL_WAIT
            ? WAIT_FOR_GPU
            : NULL;
    return name ? dictionary_add_string(segment->sites->dictionary, name) : sample.wait;
}

static void take_samples_of(struct segment *segment, struct segment_thread *thread, size_t count,
                            struct facts *facts)
{
    enum thread_role role = role_outside_tasks(segment, thread->row, thread->is_parked);
    const struct span *span = thread->spans.items + thread->done;
    size_t first = facts->count;
    thread->done += count;
    facts_resize(facts, first + count);
    for (size_t row = first; row < facts->count; row++, span++) {
        bool is_same_row = row > first && span->thread == span[-1].thread;
        bool is_same_task = row > first && span->sample.task == span[-1].sample.task;
        FACT(facts, START, row) = span->start_ns;
        FACT(facts, END, row) = span->start_ns + span->weight_ns;
        FACT(facts, PROCESS_ROW, row) = is_same_row
                                            ? FACT(facts, PROCESS_ROW, row - 1)
                                            : describe_thread(segment, span->thread).process;
        FACT(facts, THREAD_ROW, row) = span->thread;
        FACT(facts, STACK, row) = span->sample.stack;
        FACT(facts, STATE, row) = span->sample.state;
        FACT(facts, NAME, row) = span->sample.task;
        FACT(facts, TASK_GROUP, row) =
            is_same_task ? FACT(facts, TASK_GROUP, row - 1) : find_group(segment, span->sample);
        FACT(facts, TASK_SOURCE, row) = span->sample.task_source;
        FACT(facts, THREAD_ROLE, row) = role_of(span->sample, role);
        FACT(facts, BEGINS_TASK, row) = span->begins_task;
        FACT(facts, CPU_NS, row) = task_cpu_ns(span);
        FACT(facts, CHANGE_KIB, row) = span->growth_kib;
        FACT(facts, SPAN, row) = span->sample.span;
        FACT(facts, GPU_NS, row) = FACT(facts, GPU_KIB, row) = 0;
        FACT(facts, TASK_ENTRIES, row) = FACT(facts, FUNCTION_ENTRIES, row) = 0;
        struct code_site site = code_sites_of_stack(segment->sites, span->sample.stack);
        FACT(facts, GC_NS, row) = site.is_collecting ? span->weight_ns : 0;
        FACT(facts, WAIT, row) = find_wait(segment, site, span->sample);
        // It spins, but does no work.
        if (site.waits_for_gpu && span->sample.state == STATE_NATIVE)
            FACT(facts, STATE, row) = STATE_BLOCKED;
        if (span->weight_ns)
            count_entries(thread, site, facts, row);
    }
}

void segment_take_samples(struct segment *segment, int64_t before_ns, struct facts *facts)
{
    if (!facts->fields)
        reset_samples(segment, facts);
    facts->count = 0;
    facts->fields = fields_recorded(FACTS_SAMPLES);
    array_each(thread, &segment->threads) {
        size_t end = thread->done;
        while (end < thread->spans.count && thread->spans.items[end].start_ns < before_ns)
            end++;
        if (end > thread->done)
            take_samples_of(segment, thread, end - thread->done, facts);
    }
}

static void end_piece(struct segment *segment, struct task_run piece, struct task_runs *runs)
{
    if (!piece.on_stack_ns)
        return;
    piece.process_row = describe_thread(segment, piece.thread_row).process;
    piece.group =
        find_group(segment, (struct sample){.task = piece.name, .task_source = piece.task_source});
    piece.time = alignment_apply_range(&segment->alignment, piece.time);
    task_runs_add(runs, piece, segment->decoder.strings.items[piece.name].text);
}

// It takes in the spans after `*span` that add nothing but time, and moves to the last of those.
static struct task_run piece_from(const struct span **span, const struct span *last)
{
    const struct span *first = *span, *end = first;
    int64_t rise_kib = MAX(first->growth_kib, 0), cpu_ns = task_cpu_ns(first);
    for (; end < last && first->weight_ns && end[1].sample.task == first->sample.task &&
           end[1].sample.task_source == first->sample.task_source && !end[1].begins_task &&
           !end[1].growth_kib && end[1].start_ns == end->start_ns + end->weight_ns;
         end++)
        cpu_ns = MIN(cpu_ns + task_cpu_ns(end + 1), MAX_AMOUNT);
    *span = end;
    struct time_range time = {first->start_ns, end->start_ns + end->weight_ns};
    return (struct task_run){
        .thread_row = first->thread,
        .name = first->sample.task,
        .task_source = first->sample.task_source,
        .begins_task = first->begins_task,
        .time = time,
        .on_stack_ns = time.end_ns - time.start_ns,
        .memory = {rise_kib, rise_kib, rise_kib, first->growth_kib},
        .cpu_ns = cpu_ns,
    };
}

void segment_find_runs(struct segment *segment, struct task_runs *runs)
{
    array_each(thread, &segment->threads) {
        struct task_run piece = {0};
        for (const struct span *span = thread->spans.items;
             span && span <= array_last(&thread->spans); span++) {
            if (!span->sample.task)
                continue;
            struct task_run next = piece_from(&span, array_last(&thread->spans));
            if (task_run_continues(&piece, &next, runs->period_ns)) {
                task_run_extend(&piece, &next);
            } else if (next.on_stack_ns || next.begins_task) { // a run can begin with mere growth
                end_piece(segment, piece, runs);
                piece = next;
            }
        }
        end_piece(segment, piece, runs);
    }
}
