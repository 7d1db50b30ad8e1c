// The run's nodes, and which of them a calling agent is.
#pragma once

#include "cluster/schedule.h"
#include "common/intern.h"
#include "link/server.h"
#include "store/recording.h"

#define MAX_NODES 20000

struct node {
    struct node_row row; // as it was last stored
    struct node *namesake;
    struct candidate candidate;
    uint32_t gpus;
    int64_t heard_ns;   // 0 if only an earlier coordinator has heard it
    int64_t lost_at_ns; // unless it is heard from first

    connection_id connection; // or 0
    uint64_t instance;
    struct agent_row agent;
    bool is_leaving, is_flushed, is_owed_receipt;

    Wire__Mode mode;
    bool has_exceptions; // processes that are singled out
    bool owes_dump;
    const Wire__TraceOrder *trace; // that it has yet to report on, which an order owns; or null
    const Wire__HeapOrder *heap;   // the same
    uint64_t plan_version;
    uint64_t obeyed_version; // all from before that plan is stored
    int64_t plan_due_ns;     // 0 if none is owed
};

typedef ARRAY(struct node *) node_list;

struct node_table {
    struct recording *recording;
    node_list nodes;                      // in order of joining
    ARRAY(struct candidate *) candidates; // theirs, in the schedule's order
    bool starts_paused;                   // a new node

    struct map by_id, by_connection;
    struct map namesakes; // from a hash of a given name to the last node that has it
    struct intern names;
    struct arena texts;
};

// Takes up the nodes of a resumed run.
void node_table_init(struct node_table *table, struct recording *recording);
void node_table_fini(struct node_table *table);

struct node *node_table_find(const struct node_table *table, connection_id connection); // or null
// Gives the connection to the agent's node, which may be new. Null if the agent must wait.
struct node *node_table_admit(struct node_table *table, connection_id connection,
                              const Wire__Node *about, int64_t now_ns, struct error *refusal);
void node_table_disconnect(struct node_table *table, struct node *node);

bool node_is_live(const struct node *node);
// Has a new version of its plan sent at once.
void node_replan(struct node *node);
// The same, after a change to its pause or to its processes that are singled out.
void node_table_store_pause(struct node_table *table, struct node *node);
