// A user's command to some nodes, from when it is given until they have obeyed.
#pragma once

#include "cluster/node_table.h"

struct duty {
    struct node *node;
    uint64_t plan_version;
    bool awaits_answer; // a dump or a report
};

// Zeroed is empty.
struct order {
    ARRAY(struct duty) duties;
    const Wire__TraceOrder *trace; // the command's, which must outlive the order; or null
    const Wire__HeapOrder *heap;   // the same
};

// Carries out SUSPEND or RESUME, and for any verb renews the plans of the nodes that the command
// selects. If it names a node or process that is not there, nothing changes.
MUST_CHECK bool order_give(struct order *order, struct node_table *table,
                           const Wire__Command *command, struct error *error);
void order_fini(struct order *order);
bool order_pauses_or_resumes_all(const Wire__Command *command);

// True, once, if the order has asked this node for an answer.
bool order_accept_answer(struct order *order, const struct node *node);
// Whether a node that is still there has yet to obey.
bool order_is_pending(const struct order *order);
// The names live in `arena`.
void order_report(const struct order *order, struct arena *arena, Wire__Answer *answer);
