#include "export/lineup.h"

#include "analysis/gist.h"
#include "export/summary.h"
#include "proto/role.h"

#define MAX_DICTIONARY_SIZE (256 * MIB)
#define MAX_MEMBERS 256 // that are listed, of one stack
#define MAX_ROWS 200000 // frames and members, of all stacks
#define MAX_PROBLEMS 100

struct member {
    const char *node;
    uint32_t thread;
    struct sample sample;
};

// Threads that have one stack.
struct party {
    uint32_t stack;
    bool is_suspended, is_plumbing;
    size_t threads, processes, nodes;
    const char *last_node;
    uint32_t last_process;
    ARRAY(struct member) members;
};

struct lineup {
    const uint32_t *pids;
    size_t pid_count;
    struct dictionary dictionary;
    struct gists gists;
    struct intern keys;
    ARRAY(struct party) parties;
    size_t threads, processes, nodes;
    cJSON *problems;
    struct arena names;

    const char *node; // whose dump is being read
    struct map seen;  // its processes
};

struct lineup *lineup_create(const uint32_t *pids, size_t pid_count)
{
    struct lineup *lineup = NEW(struct lineup);
    *lineup = (struct lineup){pids, pid_count, .gists.dictionary = &lineup->dictionary,
                              .problems = cJSON_CreateArray()};
    dictionary_init(&lineup->dictionary);
    return lineup;
}

void lineup_destroy(struct lineup *lineup)
{
    if (!lineup)
        return;
    array_each(party, &lineup->parties)
        array_fini(&party->members);
    array_fini(&lineup->parties);
    intern_fini(&lineup->keys);
    gists_fini(&lineup->gists);
    dictionary_fini(&lineup->dictionary);
    cJSON_Delete(lineup->problems);
    arena_fini(&lineup->names);
    free(lineup);
}

static bool is_wanted(const struct lineup *lineup, uint32_t process)
{
    for (size_t i = 0; i < lineup->pid_count; i++)
        if (lineup->pids[i] == dictionary_process(&lineup->dictionary, process).pid)
            return true;
    return !lineup->pid_count;
}

static void add_span(void *context, const struct span *span)
{
    struct lineup *lineup = context;
    struct thread_row thread = dictionary_thread(&lineup->dictionary, span->thread);
    if (!span->weight_ns || !is_wanted(lineup, thread.process))
        return;
    uint32_t key[] = {span->sample.stack, thread.tid >= FIRST_SUSPENDED_TID};
    uint32_t index = intern_add(&lineup->keys, key, sizeof key);
    if (index == lineup->parties.count)
        array_push(&lineup->parties, (struct party){key[0], key[1], .is_plumbing = true});
    struct party *party = &lineup->parties.items[index];
    party->is_plumbing &=
        !gists_find(&lineup->gists, key[0]).own && !sample_has_own_task(span->sample);
    party->threads++;
    party->processes += party->last_node != lineup->node || party->last_process != thread.process;
    party->nodes += party->last_node != lineup->node;
    party->last_node = lineup->node;
    party->last_process = thread.process;
    if (party->members.count < MAX_MEMBERS)
        array_push(&party->members, (struct member){lineup->node, span->thread, span->sample});
    lineup->threads += !party->is_suspended;
    map_put(&lineup->seen, thread.process, true);
}

static void add_problem(struct lineup *lineup, const char *problem)
{
    if (cJSON_GetArraySize(lineup->problems) == MAX_PROBLEMS)
        return;
    cJSON *object = json_add_object(lineup->problems);
    cJSON_AddStringToObject(object, "node", lineup->node);
    cJSON_AddStringToObject(object, "problem", problem);
}

void lineup_add(struct lineup *lineup, const char *node, const Wire__Dump *dump)
{
    struct decoder decoder;
    lineup->node = arena_text(&lineup->names, node);
    decoder_init(&decoder, &lineup->dictionary, (struct decoder_sink){lineup, .span = add_span});
    if (dictionary_size(&lineup->dictionary) > MAX_DICTIONARY_SIZE)
        add_problem(lineup, "its dump: the others have filled 256 MiB; choose some with --node");
    else if (!decoder_add_batch(&decoder, dump->batch.data, dump->batch.len))
        add_problem(lineup, "its dump: it is damaged");
    decoder_fini(&decoder);
    for (size_t i = 0; i < dump->n_problems; i++)
        add_problem(lineup, dump->problems[i]);
    lineup->nodes++;
    lineup->processes += lineup->seen.count;
    map_fini(&lineup->seen);
}

static void describe_member(const struct dictionary *dictionary, const struct member *member,
                            cJSON *object)
{
    struct thread_row thread = dictionary_thread(dictionary, member->thread);
    struct process_row process = dictionary_process(dictionary, thread.process);
    const char *labels = dictionary_string(dictionary, process.labels);
    struct label rank;
    cJSON_AddStringToObject(object, "node", member->node);
    cJSON_AddNumberToObject(object, "pid", process.pid);
    cJSON_AddStringToObject(object, "role", role_name(process.role));
    if (labels_find(labels, "torch.rank", &rank) || labels_find(labels, "slurm.rank", &rank))
        cJSON_AddStringToObject(object, "rank", rank.value);
    if (member->sample.task != EMPTY_STRING)
        cJSON_AddStringToObject(object, "task", dictionary_string(dictionary, member->sample.task));
    if (thread.tid >= FIRST_SUSPENDED_TID)
        return;
    cJSON_AddNumberToObject(object, "tid", thread.tid);
    cJSON_AddStringToObject(object, "thread", dictionary_string(dictionary, thread.name));
    cJSON_AddStringToObject(object, "state", state_name(member->sample.state));
}

// Returns how many rows that took.
static size_t describe_party(struct lineup *lineup, const struct party *party, cJSON *object)
{
    const struct dictionary *dictionary = &lineup->dictionary;
    cJSON_AddNumberToObject(object, "count", (double)party->threads);
    cJSON_AddNumberToObject(object, "processes", (double)party->processes);
    cJSON_AddNumberToObject(object, "nodes", (double)party->nodes);
    cJSON_AddBoolToObject(object, "suspended", party->is_suspended);
    cJSON_AddBoolToObject(object, "plumbing", party->is_plumbing);
    uint32_t ids[MAX_STACK_DEPTH];
    size_t depth = dictionary_unwind(dictionary, party->stack, ids);
    cJSON *frames = cJSON_AddArrayToObject(object, "frames");
    for (size_t i = 0; i < depth; i++) {
        struct frame frame = dictionary_frame(dictionary, ids[i]);
        cJSON *each = json_add_object(frames);
        cJSON_AddStringToObject(each, "function", dictionary_string(dictionary, frame.function));
        cJSON_AddStringToObject(each, "file", dictionary_string(dictionary, frame.file));
        cJSON_AddNumberToObject(each, "line", frame.line);
    }
    cJSON *members = cJSON_AddArrayToObject(object, "members");
    array_each(member, &party->members)
        describe_member(dictionary, member, json_add_object(members));
    return depth + party->members.count;
}

static int by_interest(const void *a, const void *b)
{
    const struct party *first = a, *second = b;
    int order = COMPARE(first->is_plumbing, second->is_plumbing);
    order = order ? order : COMPARE(first->processes, second->processes);
    order = order ? order : COMPARE(first->is_suspended, second->is_suspended);
    order = order ? order : COMPARE(first->threads, second->threads);
    return order ? order : COMPARE(first->stack, second->stack);
}

cJSON *lineup_to_json(struct lineup *lineup)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "nodes", (double)lineup->nodes);
    cJSON_AddNumberToObject(json, "processes", (double)lineup->processes);
    cJSON_AddNumberToObject(json, "threads", (double)lineup->threads);
    cJSON_AddItemToObject(json, "problems", cJSON_Duplicate(lineup->problems, true));
    cJSON *stacks = cJSON_AddArrayToObject(json, "stacks");
    size_t rows = 0, shown = 0;
    array_sort(&lineup->parties, by_interest);
    for (; shown < lineup->parties.count && rows < MAX_ROWS; shown++)
        rows += describe_party(lineup, &lineup->parties.items[shown], json_add_object(stacks));
    cJSON_AddNumberToObject(json, "stacks_left_out", (double)(lineup->parties.count - shown));
    return json;
}
