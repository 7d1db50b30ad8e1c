#include "cluster/node_table.h"

#include "common/text.h"

#include <string.h>

static uint64_t hash_name(const char *name)
{
    return hash_bytes(0, name, strlen(name));
}

static bool has_exceptions(const struct node_table *table, const struct node *node)
{
    struct arena arena = {0};
    Wire__Plan plan = WIRE__PLAN__INIT;
    recording_read_singled_out(table->recording, node->row.id, &arena, &plan);
    arena_fini(&arena);
    return plan.n_singled_out;
}

static struct node *add(struct node_table *table, const struct node_row *row)
{
    struct node *node = NEW(struct node);
    *node = (struct node){*row, map_get_pointer(&table->namesakes, hash_name(row->given_name)),
                          .gpus = row->gpus, .is_flushed = row->is_flushed, .plan_version = 1};
    node->candidate = (struct candidate){row->id, .is_head = row->is_head,
                                         .kind = row->gpus ? KIND_GPU : KIND_CPU,
                                         .is_sampled = row->is_sampled, .turn_ns = row->turn_ns};
    node->has_exceptions = has_exceptions(table, node);
    array_push(&table->nodes, node);
    array_push(&table->candidates, &node->candidate);
    map_put_pointer(&table->by_id, row->id, node);
    map_put_pointer(&table->namesakes, hash_name(row->given_name), node);
    intern_add_text(&table->names, row->name);
    return node;
}

void node_table_init(struct node_table *table, struct recording *recording)
{
    *table = (struct node_table){.recording = recording};
    node_rows rows = {0};
    recording_read_nodes(recording, &table->texts, &rows);
    array_each(row, &rows)
        add(table, row);
    array_fini(&rows);
}

void node_table_fini(struct node_table *table)
{
    array_each(node, &table->nodes)
        free(*node);
    array_fini(&table->nodes);
    array_fini(&table->candidates);
    map_fini(&table->by_id);
    map_fini(&table->by_connection);
    map_fini(&table->namesakes);
    intern_fini(&table->names);
    arena_fini(&table->texts);
}

static const char *choose_name(struct node_table *table, const char *given)
{
    char name[300];
    uint32_t id;
    int length = snprintf(name, sizeof name, "%s", given);
    for (int number = 2; intern_find(&table->names, name, length, &id); number++)
        length = snprintf(name, sizeof name, "%s#%d", given, number);
    return arena_text(&table->texts, name);
}

static struct node *enrol(struct node_table *table, const Wire__Node *about, struct error *refusal)
{
    if (table->nodes.count == MAX_NODES) {
        error_format(refusal, "this run has %d nodes already", MAX_NODES);
        return NULL;
    }
    struct node_row row = {
        .name = choose_name(table, about->name),
        .given_name = arena_text(&table->texts, about->name),
        .machine = arena_text(&table->texts, about->machine),
        .host = arena_text(&table->texts, about->host),
        .is_paused = table->starts_paused,
        .is_flushed = true,
    };
    recording_put_node(table->recording, &row);
    return add(table, &row);
}

bool node_is_live(const struct node *node)
{
    return node->connection && node->candidate.is_present;
}

// A namesake with another fingerprint is this node before a reboot, or else a clone of its machine.
// It is a clone if it was heard while this agent ran.
static struct node *place_newcomer(struct node_table *table, const Wire__Node *about,
                                   int64_t now_ns, struct error *refusal)
{
    struct node *vacant = NULL;
    bool is_in_doubt = false;
    for (struct node *node = map_get_pointer(&table->namesakes, hash_name(about->name)); node;
         node = node->namesake) {
        if (!text_equal(node->row.given_name, about->name) ||
            !text_equal(node->row.machine, about->machine))
            continue;
        if (node->row.fingerprint == about->fingerprint)
            return node;
        if (node->heard_ns && node->heard_ns > now_ns - about->age_ns)
            continue;
        if (node->candidate.is_present && (node->connection || !node->heard_ns))
            is_in_doubt = true;
        else
            vacant = node;
    }
    if (vacant || !is_in_doubt)
        return vacant ? vacant : enrol(table, about, refusal);
    error_format(refusal,
                 "another %s was here just now; this one joins once that speaks or is lost",
                 about->name);
    return NULL;
}

// Its node may have gone to a clone, which was taken for it after a reboot.
static struct node *place_returner(struct node_table *table, const Wire__Node *about,
                                   struct agent_row *agent, struct error *refusal)
{
    struct node *node = map_get_pointer(&table->by_id, agent->node);
    if (node && node->row.fingerprint == about->fingerprint)
        return node;
    if ((node = enrol(table, about, refusal)))
        recording_move_agent(table->recording, agent, node->row.id);
    return node;
}

struct node *node_table_admit(struct node_table *table, connection_id connection,
                              const Wire__Node *about, int64_t now_ns, struct error *refusal)
{
    struct agent_row agent;
    bool is_known = recording_find_agent(table->recording, about->instance, &agent);
    struct node *node = is_known ? place_returner(table, about, &agent, refusal)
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
    node->row.fingerprint = about->fingerprint;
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
