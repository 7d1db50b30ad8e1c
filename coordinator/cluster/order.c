#include "cluster/order.h"

#include "common/text.h"
#include "store/node_lookup.h"

static bool is_named(const struct node *node, const Wire__Command *command)
{
    for (size_t i = 0; i < command->n_nodes; i++)
        if (text_matches(command->nodes[i], node->row.name))
            return true;
    return !command->n_nodes;
}

static bool check_names(const struct node_table *table, const Wire__Command *command,
                        struct error *error)
{
    for (size_t i = 0; i < command->n_nodes; i++) {
        size_t at = 0;
        while (at < table->nodes.count &&
               !text_matches(command->nodes[i], table->nodes.items[at]->row.name))
            at++;
        if (at == table->nodes.count)
            return FAIL(error, "this run has no node '%.100s'; 'profctl status' lists them",
                        command->nodes[i]);
    }
    return true;
}

// A pid means nothing without its node, so one that several nodes have needs that said.
static bool select_by_pid(const struct node_table *table, const Wire__Command *command,
                          uint32_t pid, struct map *selected, struct error *error)
{
    const struct node *found = NULL;
    array_each(node, &table->nodes) {
        if (!is_named(*node, command) || !(*node)->candidate.is_present ||
            !recording_has_process(table->recording, (*node)->row.id, pid))
            continue;
        if (found && !command->n_nodes)
            return FAIL(error, "both %.100s and %.100s have a pid %u; add --node", found->row.name,
                        (*node)->row.name, pid);
        found = *node;
        map_put(selected, found->row.id, true);
    }
    return found || FAIL(error, "no node%s has a Python process %u; 'profctl status' lists them",
                         command->n_nodes ? " of that name" : "", pid);
}

static void set_pause(struct node_table *table, struct node *node, const Wire__Command *command)
{
    bool is_paused = command->verb == WIRE__VERB__SUSPEND;
    for (size_t i = 0; i < command->n_pids; i++)
        recording_single_out(table->recording, node->row.id, command->pids[i],
                             is_paused != node->row.is_paused);
    if (!command->n_pids && node->has_exceptions)
        recording_single_out(table->recording, node->row.id, EVERY_PID, false);
    if (!command->n_pids)
        node->row.is_paused = is_paused;
    node_table_store_pause(table, node);
}

// False if the command has no question.
static bool ask(struct order *order, struct node *node, const Wire__Command *command)
{
    bool is_dump = command->verb == WIRE__VERB__DUMP,
         is_checkup = command->verb == WIRE__VERB__CHECKUP;
    node->owes_dump |= is_dump;
    node->owes_checkup |= is_checkup;
    if (command->trace && node->candidate.is_present)
        node->trace = order->trace = command->trace;
    if (command->heap && node->candidate.is_present)
        node->heap = order->heap = command->heap;
    return is_dump || is_checkup || command->trace || command->heap;
}

bool order_pauses_or_resumes_all(const Wire__Command *command)
{
    return !command->n_nodes && !command->n_pids &&
           (command->verb == WIRE__VERB__SUSPEND || command->verb == WIRE__VERB__RESUME);
}

bool order_give(struct order *order, struct node_table *table, const Wire__Command *command,
                struct error *error)
{
    if (command->n_nodes)
        node_table_recall(table, command->nodes, command->n_nodes);
    if (order_pauses_or_resumes_all(command)) // those that are only in the recording too
        recording_pause_every_node(table->recording, command->verb == WIRE__VERB__SUSPEND);
    struct map with_pid = {0};
    bool is_sound = check_names(table, command, error);
    for (size_t i = 0; is_sound && i < command->n_pids; i++)
        is_sound = select_by_pid(table, command, command->pids[i], &with_pid, error);
    array_each(each, &table->nodes) {
        struct node *node = *each;
        if (!is_sound || !is_named(node, command) ||
            (command->n_pids && !map_get(&with_pid, node->row.id)))
            continue;
        if (command->verb == WIRE__VERB__SUSPEND || command->verb == WIRE__VERB__RESUME)
            set_pause(table, node, command);
        else
            node_replan(node);
        // A node that is long gone would otherwise spoil every later command.
        bool is_wanted = command->n_nodes || command->verb == WIRE__VERB__CHECKUP;
        if (node->candidate.is_present || (is_wanted && !node->is_flushed))
            array_push(&order->duties, (struct duty){node_hold(node), node->plan_version,
                                                     ask(order, node, command)});
    }
    map_fini(&with_pid);
    return is_sound;
}

void order_fini(struct order *order)
{
    array_each(duty, &order->duties) {
        duty->node->trace = duty->node->trace == order->trace ? NULL : duty->node->trace;
        duty->node->heap = duty->node->heap == order->heap ? NULL : duty->node->heap;
        node_release(duty->node);
    }
    array_fini(&order->duties);
}

bool order_accept_answer(struct order *order, const struct node *node)
{
    array_each(duty, &order->duties) {
        if (duty->node == node && duty->awaits_answer) {
            duty->awaits_answer = false;
            duty->plan_version = 0; // nothing else is asked of it
            return true;
        }
    }
    return false;
}

static bool is_done(const struct duty *duty)
{
    const struct node *node = duty->node;
    return !duty->awaits_answer &&
           (node->obeyed_version >= duty->plan_version || (node->is_leaving && node->is_flushed));
}

bool order_is_pending(const struct order *order)
{
    array_each(duty, &order->duties)
        if (!is_done(duty) && (duty->node->candidate.is_present || duty->node->connection))
            return true;
    return false;
}

void order_report(const struct order *order, struct arena *arena, Wire__Answer *answer)
{
    answer->unconfirmed = ARENA_NEW(arena, char *, order->duties.count);
    array_each(duty, &order->duties) {
        if (is_done(duty))
            answer->confirmed++;
        else
            answer->unconfirmed[answer->n_unconfirmed++] = arena_text(arena, duty->node->row.name);
    }
}
