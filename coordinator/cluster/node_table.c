#include "cluster/node_table.h"

#include "store/node_lookup.h"

#include <inttypes.h>
#include <string.h>

#define NAME_SIZE 300 // the longest given name, and a number

static bool has_exceptions(const struct node_table *table, const struct node *node)
{
    struct arena arena = {0};
    Wire__Plan plan = WIRE__PLAN__INIT;
    recording_read_singled_out(table->recording, node->row.id, &arena, &plan);
    arena_fini(&arena);
    return plan.n_singled_out;
}

static struct node *create_node(const struct node_row *row)
{
    struct node_row copy = *row;
    const char **texts[] = {&copy.name, &copy.given_name, &copy.machine, &copy.host};
    size_t size = 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        size += strlen(*texts[i]) + 1;
    struct node *node = allocate(1, sizeof *node + size);
    char *end = node->texts;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *text = *texts[i];
        *texts[i] = end;
        end = stpcpy(end, text) + 1;
    }
    node->row = copy;
    node->gpus = row->gpus;
    node->is_flushed = row->is_flushed;
    node->plan_version = 1;
    node->candidate = (struct candidate){row->id, .is_head = row->is_head,
                                         .kind = row->gpus ? KIND_GPU : KIND_CPU,
                                         .is_sampled = row->is_sampled, .turn_ns = row->turn_ns};
    return node;
}

static struct node *recall(struct node_table *table, const struct node_row *row)
{
    struct node *node = map_get_pointer(&table->by_id, row->id);
    if (node)
        return node;
    node = node_hold(create_node(row));
    node->has_exceptions = has_exceptions(table, node);
    array_push(&table->nodes, node);
    array_push(&table->candidates, &node->candidate);
    map_put_pointer(&table->by_id, row->id, node);
    return node;
}

void node_table_init(struct node_table *table, struct recording *recording)
{
    *table = (struct node_table){.recording = recording};
    struct arena arena = {0};
    node_rows rows = {0};
    recording_read_present_nodes(recording, &arena, &rows);
    array_each(row, &rows)
        recall(table, row);
    array_fini(&rows);
    arena_fini(&arena);
}

void node_table_fini(struct node_table *table)
{
    array_each(node, &table->nodes)
        node_release(*node);
    array_fini(&table->nodes);
    array_fini(&table->candidates);
    map_fini(&table->by_id);
    map_fini(&table->by_connection);
}

void node_table_recall(struct node_table *table, char *const *patterns, size_t count)
{
    struct arena arena = {0};
    node_rows rows = {0};
    recording_read_matching_nodes(table->recording, patterns, count, &arena, &rows);
    array_each(row, &rows)
        recall(table, row);
    array_fini(&rows);
    arena_fini(&arena);
}

void node_table_forget(struct node_table *table, int64_t before_ns)
{
    array_each(node, &table->nodes)
        if ((*node)->lost_at_ns < before_ns && !(*node)->row.is_connected &&
            !(*node)->row.is_sampled)
            map_remove(&table->by_id, (*node)->row.id);
    if (table->by_id.count == table->nodes.count)
        return;

    size_t kept = 0;
    array_each(candidate, &table->candidates)
        if (map_get(&table->by_id, (*candidate)->id))
            table->candidates.items[kept++] = *candidate;
    table->candidates.count = kept;
    kept = 0;
    array_each(node, &table->nodes) {
        if (map_get(&table->by_id, (*node)->row.id)) {
            table->nodes.items[kept++] = *node;
        } else {
            node_table_disconnect(table, *node);
            node_release(*node);
        }
    }
    table->nodes.count = kept;
}

static const char *number_name(const char *given, int64_t number, char name[NAME_SIZE])
{
    if (number == 1)
        snprintf(name, NAME_SIZE, "%s", given);
    else
        snprintf(name, NAME_SIZE, "%s#%" PRId64, given, number);
    return name;
}

// Thousands may have the same given name, so it bisects for a free number that follows a taken one.
static void choose_name(const struct node_table *table, const char *given, char name[NAME_SIZE])
{
    int64_t taken = 0, vacant = 1;
    while (recording_has_node_named(table->recording, number_name(given, vacant, name))) {
        taken = vacant;
        vacant += MIN(vacant, INT32_MAX); // which cannot overflow, whatever names are taken
    }
    while (vacant - taken > 1) {
        int64_t middle = (taken + vacant) / 2;
        if (recording_has_node_named(table->recording, number_name(given, middle, name)))
            taken = middle;
        else
            vacant = middle;
    }
    number_name(given, vacant, name);
}

static struct node *enrol(struct node_table *table, const Wire__Node *about)
{
    char name[NAME_SIZE];
    choose_name(table, about->name, name);
    struct node_row row = {
        .name = name,
        .given_name = about->name,
        .machine = about->machine,
        .host = about->host,
        .is_paused = table->starts_paused,
        .is_flushed = true,
    };
    recording_put_node(table->recording, &row);
    return recall(table, &row);
}

struct node *node_hold(struct node *node)
{
    node->holders++;
    return node;
}

void node_release(struct node *node)
{
    if (!--node->holders)
        free(node);
}

bool node_is_live(const struct node *node)
{
    return node->connection && node->candidate.is_present;
}

// An agent that delivers an earlier one's spool is on the same node, perhaps since a reboot.
static bool has_fingerprint(const struct node_row *row, const Wire__Node *about)
{
    return row->fingerprint == about->fingerprint ||
           (about->successor && row->fingerprint == about->successor);
}

// A namesake with another fingerprint is this node before a reboot, or else a clone of its machine.
// It is a clone if it was heard while this agent ran.
static struct node *choose_namesake(struct node_table *table, const node_rows *namesakes,
                                    const Wire__Node *about, int64_t now_ns, struct error *refusal)
{
    const struct node_row *vacant = NULL;
    bool is_in_doubt = false;
    for (size_t i = namesakes->count; i-- > 0;) {
        const struct node_row *row = &namesakes->items[i];
        const struct node *node = map_get_pointer(&table->by_id, row->id);
        if (has_fingerprint(row, about))
            return recall(table, row);
        if (node && node->heard_ns && node->heard_ns > now_ns - about->age_ns)
            continue;
        if (node && node->candidate.is_present && (node->connection || !node->heard_ns))
            is_in_doubt = true;
        else
            vacant = row;
    }
    if (vacant || !is_in_doubt)
        return vacant ? recall(table, vacant) : enrol(table, about);
    error_format(refusal,
                 "another %s was here just now; this one joins once that speaks or is lost",
                 about->name);
    return NULL;
}

static struct node *place_newcomer(struct node_table *table, const Wire__Node *about,
                                   int64_t now_ns, struct error *refusal)
{
    struct arena arena = {0};
    node_rows namesakes = {0};
    recording_read_namesakes(table->recording, about->name, about->machine, &arena, &namesakes);
    struct node *node = choose_namesake(table, &namesakes, about, now_ns, refusal);
    array_fini(&namesakes);
    arena_fini(&arena);
    return node;
}

// Its node may have gone to a clone, which was taken for it after a reboot.
static struct node *place_returner(struct node_table *table, const Wire__Node *about,
                                   struct agent_row *agent)
{
    struct arena arena = {0};
    struct node_row row;
    bool is_its_own = recording_find_node(table->recording, agent->node, &arena, &row) &&
                      has_fingerprint(&row, about);
    struct node *node = is_its_own ? recall(table, &row) : enrol(table, about);
    if (!is_its_own)
        recording_move_agent(table->recording, agent, node->row.id);
    arena_fini(&arena);
    return node;
}

struct node *node_table_admit(struct node_table *table, connection_id connection,
                              const Wire__Node *about, int64_t now_ns, struct error *refusal)
{
    if (table->by_connection.count == MAX_CONNECTED_NODES) {
        error_format(refusal, "%d nodes are connected already; give this one another coordinator",
                     MAX_CONNECTED_NODES);
        return NULL;
    }
    struct agent_row agent;
    bool is_known = recording_find_agent(table->recording, about->instance, &agent);
    struct node *node = is_known ? place_returner(table, about, &agent)
                                 : place_newcomer(table, about, now_ns, refusal);
    if (!node)
        return NULL;
    if (node->instance != about->instance && node_is_live(node)) {
        error_format(refusal,
                     "this machine has an agent named %s already; give this one another --node",
                     about->name);
        return NULL;
    }
    if (!is_known) {
        recording_add_agent(table->recording, node->row.id, about->instance, about->boot_id,
                            &agent);
        node->row.interruptions += !node->is_flushed;
    }
    node_table_disconnect(table, node);
    node->connection = connection;
    node->instance = about->instance;
    node->agent = agent;
    node->row.fingerprint = about->successor ? about->successor : about->fingerprint;
    map_put_pointer(&table->by_connection, connection, node);
    recording_put_node(table->recording, &node->row);
    return node;
}

struct node *node_table_find(const struct node_table *table, connection_id connection)
{
    return map_get_pointer(&table->by_connection, connection);
}

void node_table_disconnect(struct node_table *table, struct node *node)
{
    map_remove(&table->by_connection, node->connection);
    node->connection = 0;
    node->plan_due_ns = 0;
    node->is_owed_receipt = false;
}

void node_replan(struct node *node)
{
    node->plan_version++;
    node->plan_due_ns = 1;
}

void node_table_store_pause(struct node_table *table, struct node *node)
{
    node->has_exceptions = has_exceptions(table, node);
    recording_put_node(table->recording, &node->row);
    node_replan(node);
}
