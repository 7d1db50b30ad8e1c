#include "export/dump_groups.h"

#include "codec/decoder.h"
#include "facts/stack_class.h"
#include "model/labels.h"
#include "model/role.h"
#include "json/json.h"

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
struct dump_group {
    uint32_t stack;
    bool is_suspended, is_plumbing;
    size_t threads, processes, nodes;
    const char *last_node;
    uint32_t last_process;
    ARRAY(struct member) members;
};

struct dump_groups {
    const uint32_t *pids;
    size_t pid_count;
    struct dictionary dictionary;
    struct stack_classes classes;
    struct intern keys;
    ARRAY(struct dump_group) groups;
    size_t threads, processes, nodes;
    cJSON *problems;
    struct arena names;

    const char *node;       // whose dump is being read
    struct decoder decoder; // of that dump
    struct map seen;        // its processes
};

struct dump_groups *dump_groups_create(const uint32_t *pids, size_t pid_count)
{
    struct dump_groups *dump_groups = NEW(struct dump_groups);
    *dump_groups = (struct dump_groups){
        pids, pid_count, .classes = {&dump_groups->dictionary, .rules = rulebook_of_frameworks()},
        .problems = cJSON_CreateArray()};
    dictionary_init(&dump_groups->dictionary);
    return dump_groups;
}

void dump_groups_destroy(struct dump_groups *dump_groups)
{
    if (!dump_groups)
        return;
    array_each(group, &dump_groups->groups)
        array_fini(&group->members);
    array_fini(&dump_groups->groups);
    intern_fini(&dump_groups->keys);
    stack_classes_fini(&dump_groups->classes);
    dictionary_fini(&dump_groups->dictionary);
    cJSON_Delete(dump_groups->problems);
    arena_fini(&dump_groups->names);
    free(dump_groups);
}

static bool is_wanted(const struct dump_groups *dump_groups, uint32_t process)
{
    for (size_t i = 0; i < dump_groups->pid_count; i++)
        if (dump_groups->pids[i] == dictionary_process(&dump_groups->dictionary, process).pid)
            return true;
    return !dump_groups->pid_count;
}

static void add_span(void *context, const struct span *span)
{
    struct dump_groups *dump_groups = context;
    struct thread_row thread = dictionary_thread(&dump_groups->dictionary, span->thread);
    if (!span->weight_ns || !is_wanted(dump_groups, thread.process))
        return;
    uint32_t key[] = {span->sample.stack, thread.tid >= FIRST_SUSPENDED_TID};
    uint32_t index = intern_add(&dump_groups->keys, key, sizeof key);
    if (index == dump_groups->groups.count)
        array_push(&dump_groups->groups, (struct dump_group){key[0], key[1], .is_plumbing = true});
    struct dump_group *group = &dump_groups->groups.items[index];
    group->is_plumbing &= !stack_classes_find(&dump_groups->classes, key[0]).own &&
                          !sample_has_own_task(span->sample);
    group->threads++;
    group->processes +=
        group->last_node != dump_groups->node || group->last_process != thread.process;
    group->nodes += group->last_node != dump_groups->node;
    group->last_node = dump_groups->node;
    group->last_process = thread.process;
    struct sample sample = span->sample;
    sample.task = decoder_string(&dump_groups->decoder, sample.task);
    if (group->members.count < MAX_MEMBERS)
        array_push(&group->members, (struct member){dump_groups->node, span->thread, sample});
    dump_groups->threads += !group->is_suspended;
    map_put(&dump_groups->seen, thread.process, true);
}

static void add_problem(struct dump_groups *dump_groups, const char *problem)
{
    if (cJSON_GetArraySize(dump_groups->problems) == MAX_PROBLEMS)
        return;
    cJSON *object = json_add_object(dump_groups->problems);
    cJSON_AddStringToObject(object, "node", dump_groups->node);
    cJSON_AddStringToObject(object, "problem", problem);
}

void dump_groups_add(struct dump_groups *dump_groups, const char *node, const Wire__Dump *dump)
{
    dump_groups->node = arena_text(&dump_groups->names, node);
    decoder_init(&dump_groups->decoder, &dump_groups->dictionary,
                 (struct decoder_sink){dump_groups, .span = add_span});
    if (dictionary_size(&dump_groups->dictionary) > MAX_DICTIONARY_SIZE)
        add_problem(dump_groups,
                    "its dump: the others have filled 256 MiB; choose some with --node");
    else if (!decoder_add_batch(&dump_groups->decoder, dump->batch.data, dump->batch.len))
        add_problem(dump_groups, "its dump: it is damaged");
    decoder_end(&dump_groups->decoder);
    decoder_fini(&dump_groups->decoder);
    for (size_t i = 0; i < dump->n_problems; i++)
        add_problem(dump_groups, dump->problems[i]);
    dump_groups->nodes++;
    dump_groups->processes += dump_groups->seen.count;
    map_fini(&dump_groups->seen);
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
    if (role_can_have_a_rank(process.role) && labels_find_rank(labels, &rank))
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
static size_t describe_dump_group(struct dump_groups *dump_groups, const struct dump_group *group,
                                  cJSON *object)
{
    const struct dictionary *dictionary = &dump_groups->dictionary;
    cJSON_AddNumberToObject(object, "count", (double)group->threads);
    cJSON_AddNumberToObject(object, "processes", (double)group->processes);
    cJSON_AddNumberToObject(object, "nodes", (double)group->nodes);
    cJSON_AddBoolToObject(object, "suspended", group->is_suspended);
    cJSON_AddBoolToObject(object, "plumbing", group->is_plumbing);
    uint32_t ids[MAX_STACK_DEPTH];
    size_t depth = dictionary_unwind(dictionary, group->stack, ids);
    cJSON *frames = cJSON_AddArrayToObject(object, "frames");
    for (size_t i = 0; i < depth; i++) {
        struct frame frame = dictionary_frame(dictionary, ids[i]);
        cJSON *each = json_add_object(frames);
        cJSON_AddStringToObject(each, "function", dictionary_string(dictionary, frame.function));
        cJSON_AddStringToObject(each, "file", dictionary_string(dictionary, frame.file));
        cJSON_AddNumberToObject(each, "line", frame.line);
    }
    cJSON *members = cJSON_AddArrayToObject(object, "members");
    array_each(member, &group->members)
        describe_member(dictionary, member, json_add_object(members));
    return depth + group->members.count;
}

static int by_interest(const void *a, const void *b)
{
    const struct dump_group *first = a, *second = b;
    int order = COMPARE(first->is_plumbing, second->is_plumbing);
    order = order ? order : COMPARE(first->processes, second->processes);
    order = order ? order : COMPARE(first->is_suspended, second->is_suspended);
    order = order ? order : COMPARE(first->threads, second->threads);
    return order ? order : COMPARE(first->stack, second->stack);
}

cJSON *dump_groups_to_json(struct dump_groups *dump_groups)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "nodes", (double)dump_groups->nodes);
    cJSON_AddNumberToObject(json, "processes", (double)dump_groups->processes);
    cJSON_AddNumberToObject(json, "threads", (double)dump_groups->threads);
    cJSON_AddItemToObject(json, "problems", cJSON_Duplicate(dump_groups->problems, true));
    cJSON *stacks = cJSON_AddArrayToObject(json, "stacks");
    size_t rows = 0, shown = 0;
    array_sort(&dump_groups->groups, by_interest);
    for (; shown < dump_groups->groups.count && rows < MAX_ROWS; shown++)
        rows += describe_dump_group(dump_groups, &dump_groups->groups.items[shown],
                                    json_add_object(stacks));
    cJSON_AddNumberToObject(json, "stacks_left_out", (double)(dump_groups->groups.count - shown));
    return json;
}
