#include "query/profile.h"

#include "common/text.h"
#include "model/role.h"
#include "query/task_group.h"

#include <string.h>

static bool selects_name(const struct selection *selection, const struct node_row *node)
{
    array_each(pattern, &selection->nodes)
        if (text_matches(*pattern, node->name))
            return true;
    return !selection->nodes.count;
}

bool profile_selects_node(const struct profile *profile, const struct node_row *node)
{
    const struct selection *selection = &profile->selection, *unless = selection->unless;
    if (selection->only_node)
        return node->id == selection->only_node;
    return selects_name(selection, node) &&
           (!unless || unless->pids.count || unless->labels.count || !selects_name(unless, node));
}

static bool selects_pid(const struct selection *selection, uint32_t pid)
{
    array_each(selected, &selection->pids)
        if (*selected == pid)
            return true;
    return !selection->pids.count;
}

static bool selects_process(const struct selection *selection, uint32_t pid, const char *labels)
{
    array_each(pair, &selection->labels) {
        struct labels parsed = {0};
        struct label wanted, found;
        struct error error;
        const char *cursor = parsed.text;
        if (!labels_parse(&(text_list){pair, 1, 1}, &parsed, &error) ||
            !labels_next(&cursor, &wanted) || !labels_find(labels, wanted.key, &found) ||
            !text_matches(wanted.value, found.value))
            return false;
    }
    return selects_pid(selection, pid);
}

bool profile_selects_process(const struct profile *profile, uint32_t pid, const char *labels)
{
    uint32_t only_pid = profile->selection.only_process.pid;
    return (!only_pid || pid == only_pid) && selects_process(&profile->selection, pid, labels);
}

bool profile_leaves_out(const struct profile *profile, const struct node_row *node, uint32_t pid,
                        const char *labels)
{
    const struct selection *unless = profile->selection.unless;
    return unless && selects_name(unless, node) && selects_process(unless, pid, labels);
}

bool profile_selects_task(const struct profile *profile, const char *name, uint32_t task_source)
{
    const char *pattern = profile->selection.task;
    struct buffer group = {0};
    bool is_selected =
        !pattern || (*name && (text_matches(pattern, name) ||
                               text_matches(pattern, task_group(name, task_source, &group))));
    buffer_fini(&group);
    return is_selected;
}

bool profile_selects_event(const struct profile *profile, const struct event *event)
{
    uint32_t task_source = event->kind == WIRE__EVENT_KIND__DASK_TASK  ? TASK_SOURCE_DASK
                           : event->kind == WIRE__EVENT_KIND__RAY_TASK ? TASK_SOURCE_RAY
                                                                       : TASK_SOURCE_ASYNCIO;
    bool is_task =
        task_source != TASK_SOURCE_ASYNCIO || event->kind == WIRE__EVENT_KIND__ASYNCIO_TASK;
    return event->end_ns > profile->selection.from_ns &&
           event->start_ns < profile->selection.to_ns &&
           profile_selects_task(profile, is_task ? event->name : "", task_source);
}

void profile_clip_event(const struct profile *profile, struct event *event)
{
    event->start_ns = MAX(event->start_ns, profile->selection.from_ns);
    event->end_ns = MIN(event->end_ns, profile->selection.to_ns);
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
            is_there |= text_matches(*pattern, node->name);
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
    reading_sums_fini(&profile->readings);
    arena_fini(&profile->texts);
    intern_fini(&profile->process_keys);
    intern_fini(&profile->thread_keys);
    array_each(clock, &profile->real_clocks)
        array_fini(clock);
    array_fini(&profile->real_clocks);
}

static int by_id(const void *id, const void *node)
{
    return COMPARE(*(const int64_t *)id, ((const struct node_row *)node)->id);
}

const struct node_row *profile_find_node(const struct profile *profile, int64_t id)
{
    return profile->nodes.count ? bsearch(&id, profile->nodes.items, profile->nodes.count,
                                          sizeof(struct node_row), by_id)
                                : NULL;
}

int64_t profile_time_from_real(const struct profile *profile, uint32_t process, int64_t real_ns)
{
    int64_t started_ns = MAX(profile->run.started_real_ns, 0);
    struct real_anchor nearest = {started_ns, started_ns, 0, 0};
    int64_t least_ns = INT64_MAX;
    array_each(anchor, &profile->real_clocks.items[profile->processes.items[process].node]) {
        int64_t apart_ns = MAX(anchor->real_ns - real_ns, real_ns - anchor->real_end_ns);
        if (apart_ns < least_ns) {
            least_ns = apart_ns;
            nearest = *anchor;
        }
    }
    // Within the segment, the two clocks' drift is shared out.
    int64_t within_ns = CLAMP(real_ns, nearest.real_ns, nearest.real_end_ns);
    double along = (double)(within_ns - nearest.real_ns) /
                   (double)MAX(nearest.real_end_ns - nearest.real_ns, 1);
    int64_t run_ns = nearest.run_ns +
                     (int64_t)(along * (double)(nearest.run_end_ns - nearest.run_ns)) +
                     CLAMP(real_ns - within_ns, -MAX_TIME_NS, MAX_TIME_NS);
    return CLAMP(run_ns, -MAX_TIME_NS, MAX_TIME_NS);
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

void profile_label_gpu(const struct profile *profile, uint32_t device, bool with_model,
                       struct buffer *text)
{
    const char *labels = dictionary_string(&profile->dictionary, device);
    struct label label;
    buffer_format(text, "GPU %s", labels_find(labels, "index", &label) ? label.value : "?");
    if (with_model && labels_find(labels, "model", &label))
        buffer_format(text, " (%s)", label.value);
}

void profile_label_gauge(const struct profile *profile, const struct reading *reading,
                         struct buffer *text)
{
    if (reading->device != EMPTY_STRING) {
        profile_label_gpu(profile, reading->device, false, text);
        buffer_append_text(text, " ");
    }
    buffer_append_text(text, gauges[reading->gauge].label);
}

void profile_label_tid(const struct profile *profile, uint32_t process, uint32_t tid,
                       struct buffer *text)
{
    uint32_t key[] = {process, tid}, index;
    if (intern_find(&profile->thread_keys, key, sizeof key, &index))
        profile_label_thread(profile, index, text);
    else
        buffer_format(text, "thread %u", tid);
}
