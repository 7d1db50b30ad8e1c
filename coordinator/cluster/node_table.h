// The nodes that are here or lately were, and which node a calling agent is. The others are only in
// the recording.
#pragma once

#include "cluster/schedule.h"
#include "common/map.h"
#include "link/server.h"
#include "store/recording.h"

#define MAX_CONNECTED_NODES 20000

struct node {
    struct node_row row; // as it was last stored
    size_t holders;      // the table, and each order that has a duty for it
    struct candidate candidate;
    uint32_t gpus;
    int64_t heard_ns;   // 0 if it has not been heard since it was read from the recording
    int64_t lost_at_ns; // unless it is heard from first

    connection_id connection; // or 0
    uint64_t instance;
    struct agent_row agent;
    bool is_leaving, is_flushed, is_owed_receipt;
    bool is_lagging; // when it sent its last batch, several others still had no receipt

    Wire__Mode mode;
    bool has_exceptions; // processes that are singled out
    bool owes_dump, owes_checkup;
    const Wire__TraceOrder *trace; // that it has yet to report on, which an order owns; or null
    const Wire__HeapOrder *heap;   // the same
    uint64_t plan_version;
    uint64_t obeyed_version; // all from before that plan is stored
    int64_t plan_due_ns;     // 0 if none is owed

    char texts[]; // of its row
};

typedef ARRAY(struct node *) node_list;

struct node_table {
    struct recording *recording;
    node_list nodes;
    ARRAY(struct candidate *) candidates; // theirs, in the schedule's order
    bool starts_paused;                   // a new node

    struct map by_id, by_connection;
};

// Takes up the nodes that a resumed run had at its end.
void node_table_init(struct node_table *table, struct recording *recording);
void node_table_fini(struct node_table *table);

struct node *node_table_find(const struct node_table *table, connection_id connection); // or null
// Gives the connection to the agent's node, which may be new. Null if the agent must wait.
struct node *node_table_admit(struct node_table *table, connection_id connection,
                              const Wire__Node *about, int64_t now_ns, struct error *refusal);
void node_table_disconnect(struct node_table *table, struct node *node);
// Reads back the nodes whose names match any of these shell patterns.
void node_table_recall(struct node_table *table, char *const *patterns, size_t count);
// Drops the nodes that were lost before then, and are stored as lost.
void node_table_forget(struct node_table *table, int64_t before_ns);

// A node that is held outlives its place in the table.
struct node *node_hold(struct node *node);
void node_release(struct node *node);
bool node_is_live(const struct node *node);
// Has a new version of its plan sent at once.
void node_replan(struct node *node);
// The same, after a change to its pause or to its processes that are singled out.
void node_table_store_pause(struct node_table *table, struct node *node);
