#include "query/stored_jobs.h"

#include "common/parse.h"
#include "common/text.h"
#include "store/job_table.h"

#include <string.h>

#define NODES_AT_ONCE 100
// For how long a job is taken to be starting: the same command on other nodes joins it, and it
// may turn out to be part of another.
#define START_NS MINUTE

struct assigner {
    struct recording *recording;
    struct jobs jobs;
    int64_t now_ns;
};

static bool is_starting(struct assigner *assigner, int64_t id)
{
    struct job_row job;
    return job_table_find(assigner->recording, id, &assigner->jobs.arena, &job) &&
           job.start_ns > assigner->now_ns - START_NS;
}

// The member whose own labels name the group, and not a cluster that works for it.
static const struct job_member *find_leader(const struct jobs *jobs, uint32_t group)
{
    const struct job_name *name = &jobs->names.items[group];
    const struct job_member *leader = NULL;
    array_each(member, &jobs->members) {
        bool names_it = member->job == group && member->is_key_given == !!*name->given &&
                        text_starts_with(member->key, name->given);
        if (names_it && (!leader || (!leader->process.job && member->process.job)))
            leader = member;
    }
    return leader;
}

static int64_t choose_job(struct assigner *assigner, uint32_t group)
{
    struct recording *recording = assigner->recording;
    const struct job_name *name = &assigner->jobs.names.items[group];
    const struct job_member *leader = find_leader(&assigner->jobs, group);
    if (!leader)
        return 0;
    int64_t since_ns = assigner->now_ns - START_NS;
    bool is_assigned = leader->process.job && text_equal(leader->process.job_key, leader->key);
    int64_t id = is_assigned ? leader->process.job
                 : leader->is_key_given
                     ? job_table_find_key(recording, leader->key, assigner->now_ns - START_NS / 6)
                     : job_table_find_twin(recording, name->command, leader->node, since_ns);
    bool is_new = !id;
    if (is_new)
        id = job_table_add(recording, leader->is_key_given ? leader->key : "", assigner->now_ns);
    // A launcher is listed before what it starts, which names the job better.
    if (is_new || (*name->command && is_starting(assigner, id)))
        job_table_name(recording, id, name->whole, name->command);
    return id;
}

static bool may_move(struct assigner *assigner, const struct job_member *member)
{
    return !member->process.job || !text_equal(member->process.job_key, member->key) ||
           is_starting(assigner, member->process.job);
}

bool stored_jobs_assign(struct recording *recording, int64_t now_ns)
{
    node_rows nodes = {0};
    job_table_read_unassigned(recording, NODES_AT_ONCE, &nodes);
    if (!nodes.count)
        return false;
    struct assigner assigner = {recording, .now_ns = now_ns};
    recording_set_scope(
        recording, (struct recording_scope){.time = {MAX(now_ns - START_NS / 6, 0), INT64_MAX}});
    jobs_init(&assigner.jobs, recording, &nodes, true);
    recording_set_scope(recording, (struct recording_scope){.time = ALL_TIME});
    int64_t *ids = allocate(assigner.jobs.names.count, sizeof *ids);
    for (uint32_t group = NO_JOB + 1; group < assigner.jobs.names.count; group++)
        ids[group] = choose_job(&assigner, group);
    array_each(member, &assigner.jobs.members) {
        int64_t id = ids[member->job];
        if (id && id != member->process.job && may_move(&assigner, member))
            job_table_assign(recording, &member->process, id, member->key, now_ns);
    }
    array_each(node, &nodes)
        job_table_mark_assigned(recording, node->id);
    free(ids);
    jobs_fini(&assigner.jobs);
    array_fini(&nodes);
    return true;
}

const char *stored_job_name(const struct job_row *job, struct arena *arena)
{
    return arena_format(arena, "%s #%lld", job->name, (long long)job->id);
}

static uint32_t adopt_job(struct jobs *jobs, struct recording *recording, struct map *numbers,
                          int64_t id)
{
    struct job_row job;
    if (!map_get(numbers, id) && job_table_find(recording, id, &jobs->arena, &job)) {
        map_put(numbers, id, jobs->names.count);
        array_push(&jobs->names,
                   (struct job_name){stored_job_name(&job, &jobs->arena), job.command,
                                     arena_format(&jobs->arena, "job %lld", (long long)id),
                                     .id = id});
    }
    return map_get(numbers, id);
}

// A process that has only just appeared goes with the others of its group.
void stored_jobs_adopt(struct jobs *jobs, struct recording *recording)
{
    int64_t *by_group = allocate(jobs->names.count, sizeof *by_group);
    struct map numbers = {0};
    array_each(member, &jobs->members)
        if (member->process.job)
            by_group[member->job] = member->process.job;
    jobs->names.count = NO_JOB + 1;
    array_each(member, &jobs->members) {
        int64_t id = member->process.job ? member->process.job : by_group[member->job];
        member->job = id ? adopt_job(jobs, recording, &numbers, id) : NO_JOB;
    }
    map_fini(&numbers);
    free(by_group);
}

struct search {
    const char *pattern;
    int64_t skipped, id;
};

static bool look_at(void *context, const struct job_row *job)
{
    struct search *search = context;
    struct arena arena = {0};
    const char *given = arena_format(&arena, "%.*s", (int)strcspn(job->key, "\n"), job->key);
    bool matches = text_matches(search->pattern, stored_job_name(job, &arena)) ||
                   text_matches(search->pattern, job->name) ||
                   (*job->command && text_matches(search->pattern, job->command)) ||
                   job_id_matches(given, search->pattern);
    arena_fini(&arena);
    if (matches && search->skipped-- == 0)
        search->id = job->id;
    return !search->id;
}

bool stored_jobs_find(struct recording *recording, const char *pattern, struct time_range time,
                      struct arena *arena, struct job_row *job, struct error *error)
{
    struct search search = {.pattern = pattern};
    const char *tilde = strrchr(pattern, '~'), *mark = strrchr(pattern, '#');
    if (tilde && parse_integer(tilde + 1, &search.skipped) && search.skipped >= 0)
        search.pattern = arena_format(arena, "%.*s", (int)(tilde - pattern), pattern);
    else
        search.skipped = 0;
    int64_t number = 0;
    if (mark && parse_integer(mark + 1, &number))
        search.id = number;
    else
        job_table_search(recording, time, look_at, &search);
    if (!search.id && parse_integer(pattern, &number))
        search.id = number;
    return job_table_find(recording, search.id, arena, job) ||
           FAIL(error, "there is no job '%.100s'%s; 'profctl jobs' lists them", pattern,
                time.start_ns || time.end_ns < INT64_MAX ? " in that time" : "");
}

void stored_jobs_list(const struct profile *profile, struct time_range time, size_t limit,
                      struct arena *arena, job_rows *jobs)
{
    job_table_read(profile->recording, time, limit, arena, jobs);
}
