// One pass over the selected segments.
#include "query/profile.h"

#include "query/alignment.h"
#include "query/ray_events.h"

#define NOT_SELECTED UINT64_MAX
#define READING_REACH_NS (2 * SECOND)

struct scan {
    struct profile *profile;
    const struct observers *observers;
    bool is_revisit;
    size_t damaged_segments;
    struct map tasks; // whether each is selected, plus 1

    // Of the current segment.
    uint32_t node;
    bool totals_will_do;            // and if it has none, its samples need no times either
    uint32_t last_row, last_thread; // a thread's spans come in runs; the row is plus 1
    struct alignment alignment;
    struct map processes, threads; // from the dictionary's rows to indexes + 1
};

// A rename gives a thread or process a new row, and must not make it a new one.
static uint64_t meet_process(struct scan *scan, uint32_t row_id)
{
    struct profile *profile = scan->profile;
    struct process_row row = dictionary_process(&profile->dictionary, row_id);
    const struct process_row *only = &profile->selection.only_process;
    const char *labels = dictionary_string(&profile->dictionary, row.labels);
    if (!profile_selects_process(profile, row.pid, labels) ||
        profile_leaves_out(profile, &profile->nodes.items[scan->node], row.pid, labels) ||
        (only->pid &&
         (row.start_ticks != only->start_ticks || row.pid_namespace != only->pid_namespace)))
        return NOT_SELECTED;
    uint64_t key[] = {scan->node, row.pid, row.start_ticks, row.pid_namespace};
    uint32_t index = intern_add(&profile->process_keys, key, sizeof key);
    array_extend_to(&profile->processes, index);
    struct profile_process *process = &profile->processes.items[index];
    process->node = scan->node;
    // Rows are met in no order, but they are numbered in one.
    if (!process->row.pid || row_id > process->row_id) {
        process->row = row;
        process->row_id = row_id;
    }
    return index + 1;
}

static bool find(struct scan *scan, struct map *known, uint64_t (*meet)(struct scan *, uint32_t),
                 uint32_t row, uint32_t *index)
{
    uint64_t found = map_get(known, row);
    if (!found)
        map_put(known, row, found = meet(scan, row));
    *index = found - 1;
    return found != NOT_SELECTED;
}

static bool find_process(struct scan *scan, uint32_t row, uint32_t *index)
{
    return find(scan, &scan->processes, meet_process, row, index);
}

static uint64_t meet_thread(struct scan *scan, uint32_t row_id)
{
    struct profile *profile = scan->profile;
    struct thread_row row = dictionary_thread(&profile->dictionary, row_id);
    uint32_t key[] = {0, row.tid};
    if (!find_process(scan, row.process, &key[0]))
        return NOT_SELECTED;
    uint32_t index = intern_add(&profile->thread_keys, key, sizeof key);
    array_extend_to(&profile->threads, index);
    struct profile_thread *thread = &profile->threads.items[index];
    thread->process = key[0];
    thread->tid = row.tid;
    if (row.name != EMPTY_STRING)
        thread->name = row.name;
    return index + 1;
}

static bool find_thread(struct scan *scan, uint32_t row, uint32_t *index)
{
    if (scan->last_row != row + 1) {
        if (!find(scan, &scan->threads, meet_thread, row, index))
            return false;
        scan->last_row = row + 1;
        scan->last_thread = *index;
    }
    *index = scan->last_thread;
    return true;
}

static bool selects_task(struct scan *scan, struct sample sample)
{
    const struct profile *profile = scan->profile;
    if (!profile->selection.task)
        return true;
    if (!map_get(&scan->tasks, sample.task))
        map_put(&scan->tasks, sample.task,
                1 + profile_selects_task(profile,
                                         dictionary_string(&profile->dictionary, sample.task),
                                         sample.task_source));
    return map_get(&scan->tasks, sample.task) - 1;
}

// Moves an interval of the node's clock to the run's, and cuts it to the selection. Returns how
// much of it is left, by the node's clock. Less than 0 is nothing.
static int64_t clip(const struct scan *scan, int64_t *start_ns, int64_t *end_ns)
{
    const struct selection *selection = &scan->profile->selection;
    int64_t length_ns = *end_ns - *start_ns;
    int64_t begin_ns = alignment_apply(&scan->alignment, *start_ns);
    int64_t aligned_end_ns = alignment_apply(&scan->alignment, *end_ns);
    *start_ns = MAX(begin_ns, selection->from_ns);
    *end_ns = CLAMP(aligned_end_ns, *start_ns, selection->to_ns);
    int64_t left_ns = MIN(begin_ns + length_ns, selection->to_ns) - *start_ns;
    return length_ns && !left_ns ? -1 : left_ns;
}

static int64_t scale(int64_t amount, int64_t part_ns, int64_t whole_ns)
{
    return part_ns == whole_ns ? amount
                               : (int64_t)((double)amount * (double)part_ns / (double)whole_ns);
}

static bool selects_sample(struct scan *scan, uint32_t thread, struct observation *seen)
{
    return scan->profile->selection.states & STATE_BIT(seen->sample.state) &&
           selects_task(scan, seen->sample) && find_thread(scan, thread, &seen->thread);
}

static void on_span(void *context, const struct span *span)
{
    struct scan *scan = context;
    struct observation seen = {0,
                               span->sample,
                               span->start_ns,
                               span->start_ns + span->weight_ns,
                               span->weight_ns,
                               .begins_task = span->begins_task};
    if (!scan->totals_will_do)
        seen.weight_ns = clip(scan, &seen.start_ns, &seen.end_ns);
    if (!scan->observers->sample || seen.weight_ns < 0 ||
        !selects_sample(scan, span->thread, &seen))
        return;
    seen.cpu_ns = scale(span->cpu_ns, seen.weight_ns, span->weight_ns);
    seen.growth_kib = scale(span->growth_kib, seen.weight_ns, span->weight_ns);
    scan->observers->sample(scan->observers->context, &seen);
}

static void on_usage(void *context, const struct usage *usage)
{
    struct scan *scan = context;
    int64_t start_ns = usage->start_ns, end_ns = usage->end_ns, whole_ns = end_ns - start_ns;
    int64_t part_ns = start_ns ? clip(scan, &start_ns, &end_ns) : whole_ns;
    uint32_t index;
    if (part_ns < 0 || scan->profile->selection.task || !find_thread(scan, usage->thread, &index))
        return;
    struct profile_thread *thread = &scan->profile->threads.items[index];
    thread->cpu_ns += scale((int64_t)usage->cpu_ns, part_ns, whole_ns);
    thread->starved_ns += scale((int64_t)usage->starved_ns, part_ns, whole_ns);
}

static void on_rss_interval(void *context, const struct rss_interval *stored)
{
    struct scan *scan = context;
    struct rss_interval level = *stored;
    if ((stored->start_ns && clip(scan, &level.start_ns, &level.end_ns) < 0) ||
        !find_process(scan, stored->process, &level.process))
        return;
    struct rss *peak = &scan->profile->processes.items[level.process].peak;
    if (rss_total_kib(level.rss) > rss_total_kib(*peak))
        *peak = level.rss;
    if (scan->observers->level)
        scan->observers->level(scan->observers->context, &level);
}

static void on_event(void *context, const struct event *stored)
{
    struct scan *scan = context;
    struct event event = *stored;
    event.start_ns = alignment_apply(&scan->alignment, stored->start_ns);
    event.end_ns = MAX(alignment_apply(&scan->alignment, stored->end_ns), event.start_ns);
    bool is_from_agent = event.kind <= WIRE__EVENT_KIND__DASK_TRANSFER ||
                         event.kind == WIRE__EVENT_KIND__ASYNCIO_TASK;
    if (!is_from_agent || !profile_selects_event(scan->profile, &event) ||
        !find_process(scan, stored->process, &event.process))
        return;
    profile_clip_event(scan->profile, &event);
    scan->observers->event(scan->observers->context, &event);
}

static void on_reading(void *context, const struct reading *stored)
{
    struct scan *scan = context;
    struct reading reading = *stored;
    reading.node = scan->node;
    if ((stored->start_ns && clip(scan, &reading.start_ns, &reading.end_ns) <= 0) ||
        (stored->process != WHOLE_NODE && !find_process(scan, stored->process, &reading.process)))
        return;
    reading_sums_add(&scan->profile->readings, &reading);
    if (scan->observers->reading)
        scan->observers->reading(scan->observers->context, &reading);
}

static void on_gpu_sample(void *context, const struct gpu_sample *gpu_sample)
{
    struct scan *scan = context;
    struct observation seen = {0,
                               gpu_sample->sample,
                               gpu_sample->time_ns,
                               gpu_sample->time_ns,
                               .gpu_ns = gpu_sample->gpu_ns,
                               .gpu_kib = gpu_sample->gpu_kib};
    if ((!gpu_sample->time_ns || clip(scan, &seen.start_ns, &seen.end_ns) >= 0) &&
        selects_sample(scan, gpu_sample->thread, &seen))
        scan->observers->gpu_sample(scan->observers->context, &seen);
}

// Makes it the current segment. False if it is not selected.
static bool enter_segment(struct scan *scan, const struct segment_row *segment, bool *is_inside)
{
    struct profile *profile = scan->profile;
    const struct selection *selection = &profile->selection;
    // A node may have joined a live run since we listed them.
    const struct node_row *node = profile_find_node(profile, segment->node);
    if (!node || !profile_selects_node(profile, node))
        return false;
    scan->node = node - profile->nodes.items;
    alignment_load(&scan->alignment, profile->recording, &profile->run, segment);
    int64_t start_ns = alignment_apply(&scan->alignment, segment->start_ns);
    int64_t end_ns = alignment_apply(&scan->alignment, segment->end_ns);
    int64_t real_ns = CLAMP(segment->start_ns + segment->real_offset_ns, 0, MAX_TIME_NS);
    int64_t real_end_ns = CLAMP(segment->end_ns + segment->real_offset_ns, real_ns, MAX_TIME_NS);
    array_extend_to(&profile->real_clocks, scan->node);
    if (!scan->is_revisit)
        array_push(&profile->real_clocks.items[scan->node],
                   (struct real_anchor){real_ns, real_end_ns, start_ns, end_ns});
    // Events, readings and charges are stored once their time has ended.
    int64_t reach_ns = start_ns - READING_REACH_NS;
    if (scan->observers->event)
        reach_ns = MIN(reach_ns, alignment_apply(&scan->alignment, segment->events_since_ns));
    *is_inside = start_ns >= selection->from_ns && end_ns <= selection->to_ns;
    return end_ns >= selection->from_ns && reach_ns < selection->to_ns;
}

static void decode_segment(struct scan *scan, const struct segment_row *segment,
                           bool totals_will_do)
{
    struct profile *profile = scan->profile;
    struct decoder decoder;
    map_clear(&scan->processes);
    map_clear(&scan->threads);
    scan->last_row = 0;
    scan->totals_will_do = totals_will_do;
    struct decoder_sink sink = {scan,
                                on_span,
                                on_usage,
                                on_rss_interval,
                                scan->observers->event ? on_event : NULL,
                                on_reading,
                                scan->observers->gpu_sample ? on_gpu_sample : NULL};
    decoder_init(&decoder, &profile->dictionary,
                 scan->is_revisit ? (struct decoder_sink){scan, .span = on_span} : sink);
    if (!recording_decode_segment(profile->recording, segment->id, totals_will_do, &decoder))
        scan->damaged_segments++;
    decoder_fini(&decoder);
}

static void scan_fini(struct scan *scan)
{
    alignment_fini(&scan->alignment);
    map_fini(&scan->tasks);
    map_fini(&scan->processes);
    map_fini(&scan->threads);
}

bool profile_scan(struct profile *profile, const struct observers *observers, struct error *error)
{
    reading_sums_fini(&profile->readings);
    array_each(thread, &profile->threads)
        thread->cpu_ns = thread->starved_ns = 0;
    array_each(clock, &profile->real_clocks)
        clock->count = 0;

    struct scan scan = {.profile = profile, .observers = observers};
    profile->was_scanned = true;
    profile->was_cut_short = false;
    for (struct segment_row segment = {0};
         !profile->was_cut_short && recording_next_segment(profile->recording, &segment);) {
        bool is_inside;
        if (!enter_segment(&scan, &segment, &is_inside))
            continue;
        decode_segment(&scan, &segment, is_inside && !observers->needs_times);
        profile->was_cut_short =
            profile->pace.should_end && profile->pace.should_end(profile->pace.context, &segment);
    }
    if (observers->event && !profile->was_cut_short)
        ray_events_play(profile, observers->event, observers->context);
    profile->damaged_segments = MAX(profile->damaged_segments, scan.damaged_segments);
    scan_fini(&scan);
    return recording_check(profile->recording, error);
}

void profile_revisit(struct profile *profile, uint32_t process, int64_t from_ns, int64_t to_ns,
                     const struct observers *observers)
{
    struct selection whole = profile->selection, *part = &profile->selection;
    part->only_node = profile->nodes.items[profile->processes.items[process].node].id;
    part->only_process = profile->processes.items[process].row;
    part->from_ns = MAX(from_ns, whole.from_ns);
    part->to_ns = CLAMP(to_ns, part->from_ns, whole.to_ns);
    struct scan scan = {profile, observers, .is_revisit = true};
    bool is_inside;
    for (struct segment_row segment = {0}; recording_next_segment(profile->recording, &segment);)
        if (enter_segment(&scan, &segment, &is_inside))
            decode_segment(&scan, &segment, false);
    scan_fini(&scan);
    profile->selection = whole;
}

int64_t profile_selected_bytes(struct profile *profile)
{
    struct scan scan = {.profile = profile, .observers = &(struct observers){0}};
    int64_t bytes = 0;
    bool is_inside;
    for (struct segment_row segment = {0}; recording_next_segment(profile->recording, &segment);)
        bytes += enter_segment(&scan, &segment, &is_inside) ? segment.batch_bytes : 0;
    scan_fini(&scan);
    return bytes;
}
