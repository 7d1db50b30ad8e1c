#include "analysis/profile.h"

#include "analysis/alignment.h"
#include "common/text.h"
#include "proto/role.h"

#include <fnmatch.h>

#define NOT_SELECTED UINT64_MAX

struct scan {
    struct profile *profile;
    observer *observe;
    void *context;

    // Of the current segment.
    uint32_t node;
    struct alignment alignment;
    struct map threads; // from the dictionary's rows to indexes + 1
};

// Names hold brackets often enough that the name itself must match too.
static bool matches(const char *pattern, const char *name)
{
    return text_equal(pattern, name) || fnmatch(pattern, name, 0) == 0;
}

bool profile_selects_node(const struct profile *profile, const struct node_row *node)
{
    array_each(pattern, &profile->selection.nodes)
        if (matches(*pattern, node->name))
            return true;
    return !profile->selection.nodes.count;
}

static bool selects_pid(const struct selection *selection, uint32_t pid)
{
    array_each(selected, &selection->pids)
        if (*selected == pid)
            return true;
    return !selection->pids.count;
}

bool profile_init(struct profile *profile, struct recording *recording, struct selection selection,
                  struct error *error)
{
    *profile = (struct profile){.recording = recording, .selection = selection};
    dictionary_init(&profile->dictionary);
    recording_read_run(recording, &profile->run);
    recording_read_nodes(recording, &profile->texts, &profile->nodes);
    if (!recording_check(recording, error))
        return false;
    array_each(pattern, &selection.nodes) {
        bool is_there = false;
        array_each(node, &profile->nodes)
            is_there |= matches(*pattern, node->name);
        if (!is_there)
            return FAIL(error,
                        "this run has no node '%.100s'; 'profctl report --by node' lists them",
                        *pattern);
    }
    return true;
}

void profile_fini(struct profile *profile)
{
    dictionary_fini(&profile->dictionary);
    array_fini(&profile->nodes);
    array_fini(&profile->processes);
    array_fini(&profile->threads);
    arena_fini(&profile->texts);
    intern_fini(&profile->process_keys);
    intern_fini(&profile->thread_keys);
}

// A rename gives a thread or process a new row, and must not make it a new one.
static uint64_t meet_thread(struct scan *scan, uint32_t row_id)
{
    struct profile *profile = scan->profile;
    struct thread_row row = dictionary_thread(&profile->dictionary, row_id);
    struct process_row process_row = dictionary_process(&profile->dictionary, row.process);
    if (!selects_pid(&profile->selection, process_row.pid))
        return NOT_SELECTED;

    uint64_t process_key[] = {scan->node, process_row.pid, process_row.start_ticks,
                              process_row.pid_namespace};
    uint32_t process = intern_add(&profile->process_keys, process_key, sizeof process_key);
    array_extend_to(&profile->processes, process);
    profile->processes.items[process] = (struct profile_process){scan->node, process_row};

    uint32_t thread_key[] = {process, row.tid};
    uint32_t index = intern_add(&profile->thread_keys, thread_key, sizeof thread_key);
    array_extend_to(&profile->threads, index);
    struct profile_thread *thread = &profile->threads.items[index];
    thread->process = process;
    thread->tid = row.tid;
    if (row.name != EMPTY_STRING)
        thread->name = row.name;
    return index + 1;
}

static bool find_thread(struct scan *scan, uint32_t row, uint32_t *thread)
{
    uint64_t found = map_get(&scan->threads, row);
    if (!found)
        map_put(&scan->threads, row, found = meet_thread(scan, row));
    *thread = found - 1;
    return found != NOT_SELECTED;
}

// Moves an interval of the node's clock to the run's, and cuts it to the selection. Returns how
// much of it is left, by the node's clock where that is all of it, so that weights stay whole
// periods.
static int64_t clip(const struct scan *scan, int64_t *start_ns, int64_t length_ns)
{
    const struct selection *selection = &scan->profile->selection;
    int64_t begin_ns = alignment_apply(&scan->alignment, *start_ns);
    *start_ns = MAX(begin_ns, selection->from_ns);
    return MIN(begin_ns + length_ns, selection->to_ns) - *start_ns;
}

static void on_span(void *context, const struct span *span)
{
    struct scan *scan = context;
    const struct profile *profile = scan->profile;
    const struct selection *selection = &profile->selection;
    struct observation seen = {0, span->sample, span->start_ns, span->weight_ns};
    if (span->start_ns)
        seen.weight_ns = clip(scan, &seen.start_ns, span->weight_ns);
    if (seen.weight_ns > 0 && selection->states & STATE_BIT(span->sample.state) &&
        (!selection->task ||
         (span->sample.task != EMPTY_STRING &&
          matches(selection->task, dictionary_string(&profile->dictionary, span->sample.task)))) &&
        find_thread(scan, span->thread, &seen.thread))
        scan->observe(scan->context, &seen);
}

static void on_usage(void *context, const struct usage *usage)
{
    struct scan *scan = context;
    int64_t start_ns = usage->start_ns, length_ns = usage->end_ns - usage->start_ns;
    double share =
        start_ns && length_ns ? (double)clip(scan, &start_ns, length_ns) / (double)length_ns : 1;
    uint32_t index;
    if (share <= 0 || !find_thread(scan, usage->thread, &index))
        return;
    struct profile_thread *thread = &scan->profile->threads.items[index];
    thread->cpu_ns += (int64_t)(share * (double)usage->cpu_ns);
    thread->starved_ns += (int64_t)(share * (double)usage->starved_ns);
}

static int by_id(const void *id, const void *node)
{
    return COMPARE(*(const int64_t *)id, ((const struct node_row *)node)->id);
}

static void scan_segment(struct scan *scan, const struct segment_row *segment, bool with_times)
{
    struct profile *profile = scan->profile;
    const struct selection *selection = &profile->selection;
    // A node may have joined a live run since we listed them.
    const struct node_row *node = profile->nodes.count
                                      ? bsearch(&segment->node, profile->nodes.items,
                                                profile->nodes.count, sizeof *node, by_id)
                                      : NULL;
    if (!node || !profile_selects_node(profile, node))
        return;
    scan->node = node - profile->nodes.items;
    recording_read_probes(profile->recording, segment, &scan->alignment.probes);
    alignment_prune(&scan->alignment);
    scan->alignment.fallback_offset_ns = segment->real_offset_ns - profile->run.started_real_ns;
    int64_t start_ns = alignment_apply(&scan->alignment, segment->start_ns);
    int64_t end_ns = alignment_apply(&scan->alignment, segment->end_ns);
    if (end_ns < selection->from_ns || start_ns >= selection->to_ns)
        return;

    struct decoder decoder;
    map_clear(&scan->threads);
    decoder_init(&decoder, &profile->dictionary, (struct decoder_sink){scan, on_span, on_usage});
    bool totals_will_do =
        !with_times && start_ns >= selection->from_ns && end_ns <= selection->to_ns;
    profile->damaged_segments +=
        !recording_decode_segment(profile->recording, segment->id, totals_will_do, &decoder);
    decoder_fini(&decoder);
}

bool profile_scan(struct profile *profile, bool with_times, observer *observe, void *context,
                  struct error *error)
{
    struct scan scan = {.profile = profile, .observe = observe, .context = context};
    for (struct segment_row segment = {0}; recording_next_segment(profile->recording, &segment);)
        scan_segment(&scan, &segment, with_times);
    array_fini(&scan.alignment.probes);
    map_fini(&scan.threads);
    return recording_check(profile->recording, error);
}

void profile_label_process(const struct profile *profile, uint32_t index, struct buffer *text)
{
    const struct profile_process *process = &profile->processes.items[index];
    const char *title = dictionary_string(&profile->dictionary, process->row.title);
    buffer_format(text, "%s: %s%s%s (pid %u)", profile->nodes.items[process->node].name,
                  role_name(process->row.role), *title ? " " : "", title, process->row.pid);
}

void profile_label_thread(const struct profile *profile, uint32_t index, struct buffer *text)
{
    const struct profile_thread *thread = &profile->threads.items[index];
    if (thread->name != EMPTY_STRING)
        buffer_append_text(text, dictionary_string(&profile->dictionary, thread->name));
    else
        buffer_format(text, "thread %u", thread->tid);
}
