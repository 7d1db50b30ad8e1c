#include "query/profile.h"

#include "common/text.h"
#include "facts/event_kinds.h"
#include "facts/task_group.h"
#include "facts/task_runs.h"
#include "model/labels.h"
#include "model/role.h"
#include "query/stored_jobs.h"
#include "store/reader.h"
#include "trace/torch_trace.h"

#include <string.h>

#define USUAL_RANGE_NS HOUR
#define DEATH_DELAY_NS SECOND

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
           (!unless || unless->pids.count || unless->labels.count || unless->jobs.count ||
            unless->ranks.count || !selects_name(unless, node));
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

// Beside a job that has ranks, one that has none is rank 0 only if it was asked for by name.
static const char *rank_to_select_by(const struct jobs *jobs, const struct job_member *member,
                                     const struct selection *selection)
{
    bool has_ranks = member && selection->jobs.count ? jobs->names.items[member->job].has_ranks
                                                     : jobs->has_ranks;
    return !has_ranks ? RANK_WHEN_ALONE : member ? member->rank : NULL;
}

static bool selects_member(const struct profile *profile, const struct selection *selection,
                           int64_t node, uint32_t pid, uint64_t start_ticks)
{
    const struct job_member *member =
        selection->only_jobs ? jobs_find(selection->only_jobs, node, pid, start_ticks) : NULL;
    if (selection->only_jobs && !selection->is_job_wanted[member ? member->job : NO_JOB])
        return false;
    member = jobs_find(&profile->jobs, node, pid, start_ticks);
    bool has_job = !selection->jobs.count, has_rank = !selection->ranks.count;
    array_each(pattern, &selection->jobs)
        has_job |= member && job_name_matches(&profile->jobs.names.items[member->job], *pattern);
    const char *rank = rank_to_select_by(&profile->jobs, member, selection);
    array_each(pattern, &selection->ranks)
        has_rank |= rank && text_matches(*pattern, rank);
    return has_job && has_rank;
}

bool profile_selects_process(const struct profile *profile, const struct node_row *node,
                             uint32_t pid, uint64_t start_ticks, const char *labels)
{
    const struct selection *unless = profile->selection.unless;
    return profile_selects_node(profile, node) &&
           selects_member(profile, &profile->selection, node->id, pid, start_ticks) &&
           selects_process(&profile->selection, pid, labels) &&
           !(unless && selects_name(unless, node) && selects_process(unless, pid, labels) &&
             selects_member(profile, unless, node->id, pid, start_ticks));
}

bool profile_selects_task(const struct profile *profile, const char *name, const char *group)
{
    const char *pattern = profile->selection.task;
    if (pattern && profile->selection.is_task_a_group)
        return text_matches(pattern, group);
    return !pattern || (*name && (text_matches(pattern, name) || text_matches(pattern, group)));
}

bool profile_selects_event(const struct profile *profile, const struct event *event)
{
    const struct event_kind *kind = event_kind(event->kind);
    struct buffer group = {0};
    bool is_selected =
        !profile->selection.task ||
        (kind->is_task && profile_selects_task(profile, event->name,
                                               task_group(event->name, kind->task_source, &group)));
    buffer_fini(&group);
    return is_selected;
}

struct time_range profile_range(const struct profile *profile)
{
    return (struct time_range){profile->selection.from_ns, profile->selection.to_ns};
}

const struct jobs *profile_load_jobs(struct profile *profile)
{
    if (profile->jobs.names.count)
        return &profile->jobs;
    jobs_init(&profile->jobs, profile->recording, &profile->nodes, profile->run.is_continuous);
    if (profile->run.is_continuous)
        stored_jobs_adopt(&profile->jobs, profile->recording);
    jobs_mark_ranked(&profile->jobs);
    return &profile->jobs;
}

const struct job_member *profile_find_member(struct profile *profile, uint32_t process_row)
{
    struct process_row row = dictionary_process(&profile->dictionary, process_row);
    const struct jobs *jobs = profile_load_jobs(profile);
    return row.node < profile->nodes.count
               ? jobs_find(jobs, profile->nodes.items[row.node].id, row.pid, row.start_ticks)
               : NULL;
}

static bool check_jobs(struct profile *profile, struct error *error)
{
    if (profile->selection.jobs.count || profile->selection.ranks.count ||
        profile->selection.unless)
        profile_load_jobs(profile);
    array_each(pattern, &profile->selection.jobs) {
        bool is_there = false;
        array_each(name, &profile->jobs.names)
            is_there |= job_name_matches(name, *pattern);
        if (!is_there)
            return FAIL(error, "this run has no job '%.100s'; 'profctl report --by job' lists them",
                        *pattern);
    }
    return true;
}

// What the agents were told of whose code is whose. A statement that is not sound is left out.
static void add_recorded_paths(struct profile *profile)
{
    text_list all = {0};
    struct label paths;
    recording_read_labels_with(profile->recording, LABEL_PATHS, &profile->texts, &all);
    struct intern known = {0};
    array_each(labels, &all) {
        char *rest;
        if (labels_find(*labels, LABEL_PATHS, &paths))
            for (char *line = strtok_r(paths.value, ";", &rest); line;
                 line = strtok_r(NULL, ";", &rest)) {
                size_t count = intern_count(&known);
                if (intern_add_text(&known, line) == count &&
                    !rulebook_add_text(&profile->rules, "", line, &(struct error){0}))
                    break;
            }
    }
    intern_fini(&known);
    array_fini(&all);
}

static bool resolve_times(struct profile *profile, struct error *error)
{
    struct selection *selection = &profile->selection;
    const struct run *run = &profile->run;
    int64_t from_ns = selection->from.kind ? moment_resolve(selection->from, run->started_real_ns,
                                                            run->length_ns, -1)
                                           : 0;
    int64_t to_ns = selection->to.kind ? moment_resolve(selection->to, run->started_real_ns,
                                                        run->length_ns, MAX(from_ns, 0))
                                       : INT64_MAX;
    selection->from_ns = MAX(selection->from_ns, from_ns);
    selection->to_ns = MAX(MIN(selection->to_ns, to_ns), selection->from_ns);
    if (MAX(from_ns, 0) < to_ns &&
        (selection->from.kind < MOMENT_OF_A_DAY || from_ns < run->length_ns))
        return true;
    struct buffer life = {0};
    moments_describe(run->started_real_ns, run->started_real_ns + run->length_ns, &life);
    error_format(error, "--from and --to leave no time of this run, which lasted from %s",
                 buffer_text(&life));
    buffer_fini(&life);
    return false;
}

// Each --job names one of its jobs, which narrows the time. With no job and no start, it is an
// hour.
static bool narrow_continuous(struct profile *profile, struct error *error)
{
    struct selection *selection = &profile->selection;
    struct time_range time = profile_range(profile), lives = {0};
    struct job_row job = {0};
    const char **names = ARENA_NEW(&profile->texts, const char *, selection->jobs.count + 1);
    for (size_t i = 0; i < selection->jobs.count; i++) {
        if (!stored_jobs_find(profile->recording, selection->jobs.items[i], time, &profile->texts,
                              &job, error))
            return false;
        names[i] = stored_job_name(&job, &profile->texts);
        time_range_include(&lives,
                           (struct time_range){job.start_ns, MAX(job.end_ns, job.start_ns + 1)});
    }
    selection->jobs.items = names;
    if (job.id)
        time = time_range_intersect(time, lives);
    else if (!time.start_ns && !selection->from.kind && !selection->only_leaves.last)
        time.start_ns = MAX(MIN(time.end_ns, profile->run.length_ns) - USUAL_RANGE_NS, 0);
    selection->from_ns = time.start_ns;
    // A death is seen a moment after the last sample.
    time.end_ns +=
        job.id && time.end_ns == lives.end_ns && lives.end_ns != STILL_RUNNING ? DEATH_DELAY_NS : 0;
    selection->to_ns = time.end_ns;
    recording_set_scope(profile->recording,
                        (struct recording_scope){time, selection->jobs.count == 1 ? job.id : 0});
    profile->job_time =
        (struct time_range){lives.start_ns, MIN(lives.end_ns, profile->run.length_ns)};
    return true;
}

static bool check_nodes(const struct profile *profile, struct error *error)
{
    array_each(pattern, &profile->selection.nodes) {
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

static void begin(struct profile *profile, struct recording *recording, struct selection selection)
{
    *profile = (struct profile){.recording = recording, .selection = selection};
    dictionary_init(&profile->dictionary);
    rulebook_init(&profile->rules);
    recording_read_run(recording, &profile->run);
}

static bool load(struct profile *profile, struct error *error)
{
    struct recording *recording = profile->recording;
    add_recorded_paths(profile);
    code_sites_init(&profile->sites, &profile->dictionary, &profile->rules);
    recording_read_nodes(recording, &profile->texts, &profile->nodes);
    profile->has_traces = recording_has_notice(recording, TRACE_NOTICE);
    profile->reader = NEW(struct store_reader);
    store_reader_init(profile->reader, recording, &profile->run, &profile->nodes,
                      &profile->dictionary);
    profile->reader->only_leaves = profile->selection.only_leaves;
    profile->reader->planner.job_time = profile->job_time;
    return recording_check(recording, error) && check_nodes(profile, error) &&
           rulebook_add_users(&profile->rules, &(text_list){0}, &profile->selection.own, error) &&
           check_jobs(profile, error);
}

bool profile_init(struct profile *profile, struct recording *recording, struct selection selection,
                  struct error *error)
{
    begin(profile, recording, selection);
    return recording_check(recording, error) && resolve_times(profile, error) &&
           (!profile->run.is_continuous || narrow_continuous(profile, error)) &&
           load(profile, error);
}

bool profile_init_beside(struct profile *profile, const struct profile *other,
                         struct selection selection, struct error *error)
{
    selection.from = selection.to = (struct moment){0}; // a live run has moved on
    begin(profile, other->recording, selection);
    profile->job_time = other->job_time;
    return resolve_times(profile, error) && load(profile, error);
}

bool profile_open(struct profile *profile, const char *path, struct selection selection,
                  struct error *error)
{
    *profile = (struct profile){0};
    bool is_open = recording_open(path, &profile->recording, &profile->run, error) &&
                   profile_init(profile, profile->recording, selection, error);
    profile->owns_recording = true;
    return is_open;
}

void profile_fini(struct profile *profile)
{
    if (profile->reader)
        store_reader_fini(profile->reader);
    free(profile->reader);
    if (profile->owns_recording)
        recording_close(profile->recording);
    code_sites_fini(&profile->sites);
    rulebook_fini(&profile->rules);
    jobs_fini(&profile->jobs);
    dictionary_fini(&profile->dictionary);
    array_fini(&profile->nodes);
    array_fini(&profile->processes);
    array_fini(&profile->threads);
    array_fini(&profile->counters);
    arena_fini(&profile->texts);
    map_fini(&profile->process_indexes);
    map_fini(&profile->thread_indexes);
    array_each(values, &profile->derived)
        array_fini(values);
    array_fini(&profile->derived);
    array_fini(&profile->selected_rows);
    facts_fini(&profile->traced_gpu_time);
}

bool profile_check(const struct profile *profile, struct error *error)
{
    return store_reader_check(profile->reader, error);
}

static uint32_t find_index(struct map *indexes, uint64_t identity)
{
    if (!map_get(indexes, identity))
        map_put(indexes, identity, indexes->count + 1);
    return map_get(indexes, identity) - 1;
}

// A rename gives a process or thread a new row. Rows are met in no order, but are numbered in one.
uint32_t profile_meet_process(struct profile *profile, uint32_t row_id)
{
    struct process_row row = dictionary_process(&profile->dictionary, row_id);
    if (!row.pid)
        return WHOLE_NODE;
    uint64_t identity = process_identity(&profile->dictionary, row_id);
    uint32_t index = find_index(&profile->process_indexes, identity);
    array_extend_to(&profile->processes, index);
    struct profile_process *process = &profile->processes.items[index];
    if (row_id >= process->row_id) {
        process->node = row.node;
        process->identity = identity;
        process->row = row;
        process->row_id = row_id;
    }
    return index;
}

uint32_t profile_meet_thread(struct profile *profile, uint32_t row_id)
{
    struct thread_row row = dictionary_thread(&profile->dictionary, row_id);
    uint32_t process = profile_meet_process(profile, row.process);
    uint32_t index = find_index(&profile->thread_indexes, (uint64_t)process << 32 | row.tid);
    array_extend_to(&profile->threads, index);
    struct profile_thread *thread = &profile->threads.items[index];
    thread->process = process;
    thread->tid = row.tid;
    if (row.name != EMPTY_STRING && row_id >= thread->row_id) {
        thread->name = row.name;
        thread->row_id = row_id;
    }
    return index;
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

void profile_label_process(const struct profile *profile, uint32_t index, struct buffer *text)
{
    const struct profile_process *process = &profile->processes.items[index];
    const char *title = dictionary_string(&profile->dictionary, process->row.title);
    buffer_format(text, "%s: %s%s%s (pid %u)", profile->nodes.items[process->node].name,
                  role_name(process->row.role), *title ? " " : "", title, process->row.pid);
}

void profile_label_times(const struct profile *profile, struct time_range time, struct buffer *text)
{
    int64_t start_ns = profile->run.started_real_ns;
    moments_describe(start_ns + time.start_ns, start_ns + time.end_ns, text);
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

void profile_label_gauge(const struct profile *profile, Wire__Gauge gauge, uint32_t device,
                         struct buffer *text)
{
    if (device != EMPTY_STRING) {
        profile_label_gpu(profile, device, false, text);
        buffer_append_text(text, " ");
    }
    buffer_append_text(text, gauges[gauge].label);
    struct label user;
    if (labels_find(dictionary_string(&profile->dictionary, device), "user", &user))
        buffer_format(text, " by %s", user.value);
}

void profile_label_tid(const struct profile *profile, uint32_t process, uint32_t tid,
                       struct buffer *text)
{
    uint64_t number = map_get(&profile->thread_indexes, (uint64_t)process << 32 | tid);
    if (number)
        profile_label_thread(profile, number - 1, text);
    else
        buffer_format(text, "thread %u", tid);
}
