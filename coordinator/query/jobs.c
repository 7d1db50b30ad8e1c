#include "query/jobs.h"

#include "common/text.h"
#include "model/labels.h"
#include "rules/rulebook.h"
#include "store/recording.h"

#include <string.h>

// A job while its members are being found.
struct draft {
    const char *given; // or null
    const char *key;
    const struct job_member *namer;
    uint32_t user; // the one job that this one works for, or MANY_USERS
    uint32_t number;
};

#define MANY_USERS UINT32_MAX

struct builder {
    struct jobs *jobs;
    bool keeps_commands_apart;
    struct intern keys;
    ARRAY(struct draft) drafts;
    struct map counts; // of what must be numbered, by a hash
    struct buffer key;
};

static const char *label_of(struct jobs *jobs, const struct job_member *member, const char *key)
{
    struct label label;
    return member && labels_find(member->process.labels, key, &label)
               ? arena_text(&jobs->arena, label.value)
               : NULL;
}

static uint32_t number_of(struct jobs *jobs, const struct job_member *member, const char *key)
{
    const char *text = label_of(jobs, member, key);
    return text ? strtoul(text, NULL, 10) : 0;
}

const struct job_member *jobs_find(const struct jobs *jobs, int64_t node, uint32_t pid,
                                   uint64_t start_ticks)
{
    uint64_t key = hash_mix(node, pid);
    uint64_t number = start_ticks ? map_get(&jobs->by_start, hash_mix(key, start_ticks))
                                  : map_get(&jobs->by_pid, key);
    return number ? &jobs->members.items[number - 1] : NULL;
}

static uint32_t count_another(struct builder *builder, uint64_t scope, const char *text)
{
    uint64_t key = hash_bytes(scope, text, strlen(text));
    map_put(&builder->counts, key, map_get(&builder->counts, key) + 1);
    return map_get(&builder->counts, key);
}

static uint32_t find_draft(struct builder *builder, const char *given, const char *rest)
{
    buffer_truncate(&builder->key, 0);
    buffer_format(&builder->key, "%s\n%s", given ? given : "", rest ? rest : "");
    uint32_t job = intern_add_text(&builder->keys, buffer_text(&builder->key));
    array_extend_to(&builder->drafts, job);
    builder->drafts.items[job].given = given;
    if (!builder->drafts.items[job].key)
        builder->drafts.items[job].key =
            arena_text(&builder->jobs->arena, buffer_text(&builder->key));
    return job;
}

// Its root, which started earlier, has its job already.
static uint32_t choose_job(struct builder *builder, const struct job_member *member)
{
    struct jobs *jobs = builder->jobs;
    const char *given = label_of(jobs, member, "job");
    if (given)
        return find_draft(builder, given, "by the user");
    if ((given = label_of(jobs, member, LABEL_JOB)))
        return find_draft(builder, given, label_of(jobs, member, LABEL_JOB_SCOPE));
    uint32_t root_pid = number_of(jobs, member, LABEL_ROOT);
    const struct job_member *root = jobs_find(jobs, member->node, root_pid, 0);
    if (!root_pid || (root && root != member))
        return root_pid ? root->job : NO_JOB;
    if (builder->keeps_commands_apart)
        return find_draft(builder, NULL,
                          arena_format(&jobs->arena, "%lld %u", (long long)member->node, root_pid));
    const char *title = member->process.title;
    return find_draft(
        builder, NULL,
        arena_format(&jobs->arena, "%s %u", title, count_another(builder, member->node, title)));
}

// How well its title says what the user started.
static int fitness_to_name(const struct job_member *member)
{
    return !member || !*member->process.title || text_equal(member->process.title, "python") ? 0
           : role_is_central(member->role)                                                   ? 3
           : member->role == WIRE__ROLE__LAUNCHER                                            ? 1
           : role_is_plain(member->role)                                                     ? 2
                                                                                             : 0;
}

static void add_member(struct builder *builder, struct job_member *member)
{
    struct jobs *jobs = builder->jobs;
    uint64_t key = hash_mix(member->node, member->process.pid),
             number = member - jobs->members.items + 1;
    map_put(&jobs->by_pid, key, number);
    map_put(&jobs->by_start, hash_mix(key, member->process.start_ticks), number);
    member->role = role_from_name(member->process.role);
    member->parent = number_of(jobs, member, LABEL_PARENT);
    member->job = choose_job(builder, member);
    struct draft *draft = &builder->drafts.items[member->job];
    member->is_key_given = draft->given;
    member->key = draft->key;
    if (fitness_to_name(member) > fitness_to_name(draft->namer))
        draft->namer = member;

    // Of a rank and its children, it is the first.
    struct label rank;
    if (!labels_find_rank(member->process.labels, &rank) || !role_can_have_a_rank(member->role))
        return;
    if (count_another(builder, hash_mix(member->node, member->job), rank.value) == 1 ||
        member->role == WIRE__ROLE__RANK || member->role == WIRE__ROLE__RAY_ACTOR)
        member->rank = arena_text(&jobs->arena, rank.value);
}

// A cluster that only one job uses is part of that job.
static void join_clusters(struct builder *builder)
{
    array_each(member, &builder->jobs->members) {
        const char *used = label_of(builder->jobs, member, LABEL_USES_JOB);
        uint32_t job = used ? find_draft(builder, used, NULL) : member->job;
        struct draft *cluster = &builder->drafts.items[job];
        if (job != member->job)
            cluster->user =
                !cluster->user || cluster->user == member->job ? member->job : MANY_USERS;
    }
    array_each(member, &builder->jobs->members) {
        uint32_t user = builder->drafts.items[member->job].user;
        member->job = user && user != MANY_USERS ? user : member->job;
    }
}

static void name_job(struct builder *builder, struct draft *draft)
{
    struct jobs *jobs = builder->jobs;
    bool is_users = draft->given && draft->namer && label_of(jobs, draft->namer, "job");
    struct job_name name = {.command = draft->namer && !is_users ? draft->namer->process.title : "",
                            .given = draft->given ? draft->given : ""};
    name.whole = *name.command && *name.given
                     ? arena_format(&jobs->arena, "%s (%s)", name.command, name.given)
                 : *name.given   ? name.given
                 : *name.command ? name.command
                                 : "python";
    uint32_t count = count_another(builder, UINT64_MAX, name.whole);
    if (count > 1 && !builder->keeps_commands_apart)
        name.whole = arena_format(&jobs->arena, "%s #%u", name.whole, count);
    draft->number = jobs->names.count;
    array_push(&jobs->names, name);
}

static int by_start(const void *a, const void *b)
{
    const struct listed_process *first = a, *second = b;
    int order = COMPARE(first->start_ticks, second->start_ticks);
    return order ? order : COMPARE(first->pid, second->pid);
}

void jobs_init(struct jobs *jobs, struct recording *recording, const node_rows *nodes,
               bool keeps_commands_apart)
{
    *jobs = (struct jobs){0};
    listed_processes processes = {0};
    array_each(node, nodes) {
        recording_read_processes(recording, node->id, false, INT32_MAX, &jobs->arena, &processes);
        array_sort(&processes, by_start);
        array_each(process, &processes)
            array_push(&jobs->members, (struct job_member){node->id, .process = *process});
    }
    struct builder builder = {jobs, .keeps_commands_apart = keeps_commands_apart};
    find_draft(&builder, NULL, NULL);
    array_push(&jobs->names, (struct job_name){"[no job]", "", .given = ""});
    array_each(member, &jobs->members)
        add_member(&builder, member);
    join_clusters(&builder);
    array_each(member, &jobs->members) {
        struct draft *draft = &builder.drafts.items[member->job];
        if (member->job != NO_JOB && !draft->number)
            name_job(&builder, draft);
        member->job = draft->number;
    }
    array_fini(&processes);
    intern_fini(&builder.keys);
    array_fini(&builder.drafts);
    map_fini(&builder.counts);
    buffer_fini(&builder.key);
}

void jobs_fini(struct jobs *jobs)
{
    array_fini(&jobs->members);
    array_fini(&jobs->names);
    map_fini(&jobs->by_pid);
    map_fini(&jobs->by_start);
    arena_fini(&jobs->arena);
}

void jobs_mark_ranked(struct jobs *jobs)
{
    array_each(member, &jobs->members)
        if (member->rank)
            jobs->has_ranks = jobs->names.items[member->job].has_ranks = true;
}

bool job_id_matches(const char *given, const char *pattern)
{
    const char *id = strrchr(given, ' '), *pod = id ? strchr(id, '/') : NULL;
    return (id && text_matches(pattern, id + 1)) || (pod && text_matches(pattern, pod + 1));
}

bool job_name_matches(const struct job_name *name, const char *pattern)
{
    // Of two with one command, the first has that as its whole name.
    return text_matches(pattern, name->whole) || job_id_matches(name->given, pattern) ||
           (*name->given && *name->command && text_matches(pattern, name->command));
}
