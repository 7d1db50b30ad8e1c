#include "cluster/roster.h"

#include "common/text.h"

#include <string.h>

static uint64_t hash_name(const char *name)
{
    return hash_bytes(0, name, strlen(name));
}

static bool has_exceptions(const struct roster *roster, const struct node *node)
{
    struct arena arena = {0};
    Wire__Plan plan = WIRE__PLAN__INIT;
    recording_read_singled_out(roster->recording, node->row.id, &arena, &plan);
    arena_fini(&arena);
    return plan.n_singled_out;
}

static struct node *add(struct roster *roster, const struct node_row *row)
{
    struct node *node = NEW(struct node);
    *node = (struct node){*row, map_get_pointer(&roster->namesakes, hash_name(row->given_name)),
                          .gpus = row->gpus, .is_flushed = row->is_flushed, .plan_version = 1};
    node->candidate = (struct candidate){row->id, .is_head = row->is_head,
                                         .kind = row->gpus ? KIND_GPU : KIND_CPU,
                                         .is_sampled = row->is_sampled, .turn_ns = row->turn_ns};
    node->has_exceptions = has_exceptions(roster, node);
    array_push(&roster->nodes, node);
    array_push(&roster->candidates, &node->candidate);
    map_put_pointer(&roster->by_id, row->id, node);
    map_put_pointer(&roster->namesakes, hash_name(row->given_name), node);
    intern_add_text(&roster->names, row->name);
    return node;
}

void roster_init(struct roster *roster, struct recording *recording)
{
    *roster = (struct roster){.recording = recording};
    node_rows rows = {0};
    recording_read_nodes(recording, &roster->texts, &rows);
    array_each(row, &rows)
        add(roster, row);
    array_fini(&rows);
}

void roster_fini(struct roster *roster)
{
    array_each(node, &roster->nodes)
        free(*node);
    array_fini(&roster->nodes);
    array_fini(&roster->candidates);
    map_fini(&roster->by_id);
    map_fini(&roster->by_connection);
    map_fini(&roster->namesakes);
    intern_fini(&roster->names);
    arena_fini(&roster->texts);
}

static const char *choose_name(struct roster *roster, const char *given)
{
    char name[300];
    uint32_t id;
    int length = snprintf(name, sizeof name, "%s", given);
    for (int number = 2; intern_find(&roster->names, name, length, &id); number++)
        length = snprintf(name, sizeof name, "%s#%d", given, number);
    return arena_text(&roster->texts, name);
}

static struct node *enrol(struct roster *roster, const Wire__Node *about, struct error *refusal)
{
    if (roster->nodes.count == MAX_NODES) {
        error_format(refusal, "this run has %d nodes already", MAX_NODES);
        return NULL;
    }
    struct node_row row = {
        .name = choose_name(roster, about->name),
        .given_name = arena_text(&roster->texts, about->name),
        .machine = arena_text(&roster->texts, about->machine),
        .host = arena_text(&roster->texts, about->host),
        .is_paused = roster->starts_paused,
        .is_flushed = true,
    };
    recording_put_node(roster->recording, &row);
    return add(roster, &row);
}

bool node_is_live(const struct node *node)
{
    return node->connection && node->candidate.is_present;
}

// A namesake in another place is this node before a reboot, or else a clone of its machine. It is a
// clone if it was heard while this agent ran.
static struct node *place_newcomer(struct roster *roster, const Wire__Node *about, int64_t now_ns,
                                   struct error *refusal)
{
    struct node *vacant = NULL;
    bool is_in_doubt = false;
    for (struct node *node = map_get_pointer(&roster->namesakes, hash_name(about->name)); node;
         node = node->namesake) {
        if (!text_equal(node->row.given_name, about->name) ||
            !text_equal(node->row.machine, about->machine))
            continue;
        if (node->row.place == about->place)
            return node;
        if (node->heard_ns && node->heard_ns > now_ns - about->age_ns)
            continue;
        if (node->candidate.is_present && (node->connection || !node->heard_ns))
            is_in_doubt = true;
        else
            vacant = node;
    }
    if (vacant || !is_in_doubt)
        return vacant ? vacant : enrol(roster, about, refusal);
    error_format(refusal,
                 "another %s was here just now; this one joins once that speaks or is lost",
                 about->name);
    return NULL;
}

// Its node may have gone to a clone, which was taken for it after a reboot.
static struct node *place_returner(struct roster *roster, const Wire__Node *about,
                                   struct agent_row *agent, struct error *refusal)
{
    struct node *node = map_get_pointer(&roster->by_id, agent->node);
    if (node && node->row.place == about->place)
        return node;
    if ((node = enrol(roster, about, refusal)))
        recording_move_agent(roster->recording, agent, node->row.id);
    return node;
}

struct node *roster_admit(struct roster *roster, connection_id connection, const Wire__Node *about,
                          int64_t now_ns, struct error *refusal)
{
    struct agent_row agent;
    bool is_known = recording_find_agent(roster->recording, about->instance, &agent);
    struct node *node = is_known ? place_returner(roster, about, &agent, refusal)
                                 : place_newcomer(roster, about, now_ns, refusal);
    if (!node)
        return NULL;
    if (node->instance != about->instance && node_is_live(node)) {
        error_format(refusal,
                     "this machine has an agent named %s already; give this one another --node",
                     about->name);
        return NULL;
    }
    if (!is_known) {
        recording_add_agent(roster->recording, node->row.id, about->instance, about->boot_id,
                            &agent);
        node->row.interruptions += !node->is_flushed;
    }
    roster_disconnect(roster, node);
    node->connection = connection;
    node->instance = about->instance;
    node->agent = agent;
    node->row.place = about->place;
    map_put_pointer(&roster->by_connection, connection, node);
    recording_put_node(roster->recording, &node->row);
    return node;
}

struct node *roster_find(const struct roster *roster, connection_id connection)
{
    return map_get_pointer(&roster->by_connection, connection);
}

void roster_disconnect(struct roster *roster, struct node *node)
{
    map_remove(&roster->by_connection, node->connection);
    node->connection = 0;
    node->plan_due_ns = 0;
    node->is_owed_receipt = false;
}

void node_replan(struct node *node)
{
    node->plan_version++;
    node->plan_due_ns = 1;
}

void roster_store_pause(struct roster *roster, struct node *node)
{
    node->has_exceptions = has_exceptions(roster, node);
    recording_put_node(roster->recording, &node->row);
    node_replan(node);
}
