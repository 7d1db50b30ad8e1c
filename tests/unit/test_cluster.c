// Agents' requests against a real recording, on a clock of our own.
#include "scratch.h"
#include "unit.h"

#include "cluster/state.h"
#include "store/node_lookup.h"
#include "store/sql.h"
#include "wire/message.h"

#include <stdio.h>
#include <string.h>

#define RUN_ID 77
#define INSTANCE 1 // an agent's connection has the same number
#define PERIOD_NS (10 * MILLISECOND)
#define CROWD 40

struct fixture {
    struct scratch folder;
    struct recording *recording;
    struct cluster *cluster;
    uint64_t acknowledged;
    Wire__Mode mode; // these two are of the last plan
    int64_t period_ns;
    size_t departures;
    int64_t now_ns;
};

static void on_reply(void *context, connection_id connection, const Wire__Reply *reply)
{
    (void)connection;
    struct fixture *fixture = context;
    if (reply->body_case == WIRE__REPLY__BODY_RECEIPT)
        fixture->acknowledged = reply->receipt->sequence;
    if (reply->body_case == WIRE__REPLY__BODY_PLAN) {
        fixture->mode = reply->plan->mode;
        fixture->period_ns = reply->plan->period_ns;
    }
}

static void on_node_changed(void *context, const char *node, const char *event)
{
    (void)node;
    ((struct fixture *)context)->departures += !strcmp(event, "is out of touch");
}

static void settle(struct fixture *fixture)
{
    struct error error;
    assert_true(cluster_settle(fixture->cluster, fixture->now_ns, &error));
}

static bool poll_as(struct fixture *fixture, Wire__Node *node)
{
    Wire__Poll poll = WIRE__POLL__INIT;
    poll.node = node;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.body_case = WIRE__REQUEST__BODY_POLL;
    request.poll = &poll;
    return cluster_handle_request(fixture->cluster, node->instance, &request, fixture->now_ns);
}

static Wire__Node describe(uint64_t instance, const char *name, const char *machine)
{
    Wire__Node node = WIRE__NODE__INIT;
    node.name = (char *)name;
    node.machine = (char *)machine;
    node.instance = instance;
    return node;
}

static bool join(struct fixture *fixture, uint64_t instance, const char *name, const char *machine)
{
    Wire__Node node = describe(instance, name, machine);
    return poll_as(fixture, &node);
}

static void start_coordinator(struct fixture *fixture)
{
    struct error error;
    struct run run = {RUN_ID, .nominal_period_ns = PERIOD_NS,
                      .settings = {PERIOD_NS, UNLIMITED, .gpu_nodes = UNLIMITED}};
    assert_true(
        recording_open_for_writing(fixture->folder.path, &fixture->recording, &run, &error));
    fixture->cluster =
        cluster_create(fixture->recording, &run, MINUTE,
                       (struct cluster_events){fixture, on_reply, .node_changed = on_node_changed},
                       fixture->now_ns);
    assert_true(join(fixture, INSTANCE, "node", "machine"));
    settle(fixture);
}

// Without a commit, as if it were killed.
static void kill_coordinator(struct fixture *fixture)
{
    cluster_destroy(fixture->cluster);
    recording_close(fixture->recording);
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);
    *fixture = (struct fixture){scratch_create(), .now_ns = SECOND};
    start_coordinator(fixture);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    kill_coordinator(fixture);
    scratch_remove(&fixture->folder);
    free(fixture);
    return 0;
}

// Each batch has one sample, and a segment has three batches.
static bool deliver_from(struct fixture *fixture, uint64_t instance, uint64_t run,
                         uint64_t sequence, uint64_t oldest)
{
    struct buffer batch = {0};
    compress_bytes("", 0, &batch);
    Wire__Tally tally = WIRE__TALLY__INIT;
    tally.samples = 1;
    Wire__Delivery delivery = WIRE__DELIVERY__INIT;
    delivery.run = run;
    delivery.instance = instance;
    delivery.sequence = sequence;
    delivery.segment = sequence - (sequence - 1) % 3;
    delivery.oldest = oldest;
    delivery.period_ns = fixture->period_ns;
    delivery.start_ns = delivery.end_ns = delivery.real_end_ns = fixture->now_ns;
    delivery.tally = &tally;
    delivery.batch = (ProtobufCBinaryData){batch.size, batch.bytes};
    Wire__Request request = WIRE__REQUEST__INIT;
    request.body_case = WIRE__REQUEST__BODY_DELIVERY;
    request.delivery = &delivery;
    bool is_accepted =
        cluster_handle_request(fixture->cluster, instance, &request, fixture->now_ns);
    buffer_fini(&batch);
    return is_accepted;
}

static bool deliver(struct fixture *fixture, uint64_t run, uint64_t sequence, uint64_t oldest)
{
    return deliver_from(fixture, INSTANCE, run, sequence, oldest);
}

static struct node_row read_node(struct fixture *fixture)
{
    struct arena arena = {0};
    node_rows nodes = {0};
    recording_read_nodes(fixture->recording, &arena, &nodes);
    assert_int_equal(nodes.count, 1);
    struct node_row node = nodes.items[0];
    array_fini(&nodes);
    arena_fini(&arena);
    return node;
}

TEST(a_duplicate_is_acknowledged_and_not_applied)
{
    struct fixture *fixture = *state;
    for (int i = 0; i < 2; i++) {
        fixture->acknowledged = 0;
        assert_true(deliver(fixture, RUN_ID, 1, 1));
        settle(fixture);
        assert_int_equal(fixture->acknowledged, 1);
    }
    assert_int_equal(read_node(fixture).counts.samples, 1);
}

TEST(nothing_is_acknowledged_before_its_commit_or_lost_after)
{
    struct fixture *fixture = *state;
    assert_true(deliver(fixture, RUN_ID, 1, 1));
    settle(fixture);
    assert_true(deliver(fixture, RUN_ID, 2, 2));
    assert_int_equal(fixture->acknowledged, 1);
    kill_coordinator(fixture);
    start_coordinator(fixture);
    assert_int_equal(read_node(fixture).counts.samples, 1);
    assert_true(deliver(fixture, RUN_ID, 2, 2));
    settle(fixture);
    assert_int_equal(read_node(fixture).counts.samples, 2);
    assert_int_equal(read_node(fixture).counts.lost_batches, 0);
}

TEST(a_batch_that_overtakes_another_waits_for_it)
{
    struct fixture *fixture = *state;
    assert_true(deliver(fixture, RUN_ID, 2, 1));
    settle(fixture);
    assert_int_equal(fixture->acknowledged, 0);
    assert_int_equal(read_node(fixture).counts.samples, 0);
}

TEST(batches_that_the_agent_dropped_are_counted)
{
    struct fixture *fixture = *state;
    assert_true(deliver(fixture, RUN_ID, 1, 1));
    assert_true(deliver(fixture, RUN_ID, 7, 7));
    assert_int_equal(read_node(fixture).counts.samples, 2);
    assert_int_equal(read_node(fixture).counts.lost_batches, 5);
}

TEST(a_batch_of_another_run_is_refused)
{
    assert_false(deliver(*state, RUN_ID + 1, 1, 1));
}

static void pass_seconds(struct fixture *fixture, int seconds)
{
    while (seconds--) {
        fixture->now_ns += SECOND;
        settle(fixture);
    }
}

TEST(a_silent_node_is_lost_after_ten_seconds)
{
    pass_seconds(*state, 9);
    assert_true(read_node(*state).is_sampled);
    pass_seconds(*state, 2);
    assert_false(read_node(*state).is_sampled);
}

TEST(a_coordinator_that_stalls_loses_no_node_by_it)
{
    struct fixture *fixture = *state;
    fixture->now_ns += MINUTE;
    pass_seconds(fixture, 2);
    assert_true(read_node(fixture).is_sampled);
}

static void lose_and_forget_all(struct fixture *fixture)
{
    pass_seconds(fixture, 11 * 60);
    assert_int_equal(fixture->cluster->table.nodes.count, 0);
}

static void give_order(struct fixture *fixture, Wire__Verb verb, const char *node,
                       struct order *order)
{
    Wire__Command command = WIRE__COMMAND__INIT;
    command.verb = verb;
    command.nodes = (char **)&node;
    command.n_nodes = node != NULL;
    struct error error;
    assert_true(cluster_give_order(fixture->cluster, &command, cluster_settings(fixture->cluster),
                                   order, &error));
}

static const char *name_of(struct fixture *fixture, uint64_t instance)
{
    return node_table_find(&fixture->cluster->table, instance)->row.name;
}

TEST(a_forgotten_node_goes_on_where_it_was)
{
    struct fixture *fixture = *state;
    assert_true(deliver(fixture, RUN_ID, 1, 1));
    lose_and_forget_all(fixture);
    assert_true(join(fixture, INSTANCE, "node", "machine"));
    assert_true(deliver(fixture, RUN_ID, 1, 1));
    assert_true(deliver(fixture, RUN_ID, 2, 1));
    settle(fixture);
    struct node_row node = read_node(fixture);
    assert_true(node.is_sampled && node.counts.samples == 2 && !node.counts.lost_batches);
}

TEST(a_forgotten_node_keeps_its_name_for_its_next_agent)
{
    struct fixture *fixture = *state;
    lose_and_forget_all(fixture);
    for (int number = 2; number < 20; number++) {
        char name[32];
        snprintf(name, sizeof name, "node#%d", number);
        assert_true(join(fixture, number, "node", name));
        assert_string_equal(name_of(fixture, number), name);
    }
    lose_and_forget_all(fixture);
    assert_true(join(fixture, 100, "node", "machine") && join(fixture, 101, "node", "node#7"));
    assert_string_equal(name_of(fixture, 100), "node");
    assert_string_equal(name_of(fixture, 101), "node#7");
}

TEST(a_forgotten_node_obeys_what_was_ordered_meanwhile)
{
    struct fixture *fixture = *state;
    const char *selections[] = {NULL, NULL, "n*"};
    for (size_t i = 0; i < COUNT_OF(selections); i++) {
        struct order order = {0};
        lose_and_forget_all(fixture);
        give_order(fixture, i % 2 ? WIRE__VERB__RESUME : WIRE__VERB__SUSPEND, selections[i],
                   &order);
        order_fini(&order);
        assert_true(join(fixture, INSTANCE, "node", "machine"));
        settle(fixture);
        assert_int_equal(fixture->mode, i % 2 ? WIRE__MODE__SAMPLE : WIRE__MODE__PAUSE);
    }
}

TEST(an_order_names_a_node_that_was_forgotten_before_it_obeyed)
{
    struct order order = {0};
    struct arena arena = {0};
    Wire__Answer answer = WIRE__ANSWER__INIT;
    give_order(*state, WIRE__VERB__FLUSH, NULL, &order);
    lose_and_forget_all(*state);
    assert_false(order_is_pending(&order));
    order_report(&order, &arena, &answer);
    assert_int_equal(answer.n_unconfirmed, 1);
    assert_string_equal(answer.unconfirmed[0], "node");
    order_fini(&order);
    arena_fini(&arena);
}

TEST(only_the_nodes_that_are_connected_at_once_are_limited)
{
    struct fixture *fixture = *state;
    char name[32];
    for (int number = 2; number <= MAX_CONNECTED_NODES + 1; number++) {
        snprintf(name, sizeof name, "%d", number);
        assert_int_equal(join(fixture, number, name, "machine"), number <= MAX_CONNECTED_NODES);
    }
    cluster_handle_disconnection(fixture->cluster, INSTANCE, fixture->now_ns);
    assert_true(join(fixture, MAX_CONNECTED_NODES + 1, name, "machine"));
}

static void gather_crowd(struct fixture *fixture)
{
    for (int number = 2; number <= CROWD; number++) {
        char name[32];
        snprintf(name, sizeof name, "%d", number);
        assert_true(join(fixture, number, name, "machine"));
    }
    settle(fixture);
}

// Each second, the first `count` agents deliver a batch while that many others lack a receipt.
static void sample(struct fixture *fixture, int seconds, int count, uint64_t backlog,
                   bool makes_windows)
{
    while (seconds--) {
        for (int number = 1; number <= count; number++) {
            uint64_t next = node_table_find(&fixture->cluster->table, number)->agent.sequence + 1;
            assert_true(deliver_from(fixture, number, RUN_ID, next, next - MIN(backlog, next - 1)));
        }
        if (makes_windows)
            sql_script(fixture->recording,
                       "UPDATE segments SET stage = 'stored' WHERE stage = 'closed'");
        pass_seconds(fixture, 1);
    }
}

TEST(late_receipts_lower_the_rate_openly_until_there_is_calm)
{
    struct fixture *fixture = *state;
    gather_crowd(fixture);
    sample(fixture, 9, CROWD, 3, true);
    assert_int_equal(fixture->period_ns, 2 * PERIOD_NS);
    assert_int_equal(cluster_lowered_period_ns(fixture->cluster), 2 * PERIOD_NS);
    sample(fixture, 50, CROWD, 0, true);
    assert_int_equal(fixture->period_ns, 2 * PERIOD_NS);
    assert_int_equal(sql_integer(fixture->recording,
                                 "SELECT count(*) FROM notices WHERE message LIKE '%lower rate%'",
                                 NULL),
                     CROWD);
    sample(fixture, 10, CROWD, 0, true);
    assert_int_equal(fixture->period_ns, PERIOD_NS);
    assert_int_equal(cluster_lowered_period_ns(fixture->cluster), 0);
}

TEST(one_slow_link_does_not_lower_the_rate)
{
    struct fixture *fixture = *state;
    sample(fixture, 30, 1, 20, true);
    assert_int_equal(fixture->period_ns, PERIOD_NS);
}

TEST(windows_that_fall_ever_further_behind_lower_the_rate)
{
    struct fixture *fixture = *state;
    sample(fixture, 60, 1, 0, false);
    assert_int_equal(fixture->period_ns, PERIOD_NS);
    sample(fixture, 10, 1, 0, false);
    assert_int_equal(fixture->period_ns, 2 * PERIOD_NS);
}

TEST(a_backlog_of_windows_that_shrinks_does_not)
{
    (void)state;
    struct overload overload = {0};
    for (int64_t second = 1; second < 600; second++)
        overload_check(&overload, (struct load){1, 0, (600 - second) * SECOND}, second * SECOND);
    assert_int_equal(overload.halvings, 0);
}

TEST(a_rate_that_proves_too_high_is_tried_ever_less_often)
{
    (void)state;
    struct overload overload = {0};
    int tries = 0;
    for (int64_t now_ns = SECOND; now_ns < HOUR; now_ns += SECOND) {
        int before = overload.halvings;
        overload_check(&overload, (struct load){CROWD, .lagging_nodes = before ? 0 : CROWD},
                       now_ns);
        tries += overload.halvings < before;
    }
    assert_int_equal(tries, 5); // after 1, 2, 4, 8 and 16 minutes
}

TEST(nodes_that_an_overloaded_coordinator_keeps_waiting_are_not_lost)
{
    struct fixture *fixture = *state;
    gather_crowd(fixture);
    sample(fixture, 5, CROWD, 3, true);
    cluster_handle_disconnection(fixture->cluster, CROWD, fixture->now_ns);
    sample(fixture, 50, CROWD - 2, 3, true);
    assert_int_equal(fixture->departures, 0);
    sample(fixture, 25, CROWD - 2, 3, true);
    assert_int_equal(fixture->departures, 2);
}

TEST(a_spool_from_before_a_reboot_makes_no_second_node)
{
    struct fixture *fixture = *state;
    Wire__Node earlier = describe(INSTANCE, "node", "machine"),
               later = describe(INSTANCE + 1, "node", "machine");
    earlier.successor = later.fingerprint = 7;
    Wire__Node *turns[] = {&earlier, &later, &earlier, &later};
    for (size_t i = 1; i < COUNT_OF(turns); i++) {
        cluster_handle_disconnection(fixture->cluster, turns[i - 1]->instance, fixture->now_ns);
        fixture->now_ns += SECOND;
        assert_true(poll_as(fixture, turns[i]));
        settle(fixture);
    }
    assert_false(recording_has_node_named(fixture->recording, "node#2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(a_duplicate_is_acknowledged_and_not_applied),
        WITH_FIXTURE(nothing_is_acknowledged_before_its_commit_or_lost_after),
        WITH_FIXTURE(a_batch_that_overtakes_another_waits_for_it),
        WITH_FIXTURE(batches_that_the_agent_dropped_are_counted),
        WITH_FIXTURE(a_batch_of_another_run_is_refused),
        WITH_FIXTURE(a_spool_from_before_a_reboot_makes_no_second_node),
        WITH_FIXTURE(a_silent_node_is_lost_after_ten_seconds),
        WITH_FIXTURE(a_coordinator_that_stalls_loses_no_node_by_it),
        WITH_FIXTURE(a_forgotten_node_goes_on_where_it_was),
        WITH_FIXTURE(a_forgotten_node_keeps_its_name_for_its_next_agent),
        WITH_FIXTURE(a_forgotten_node_obeys_what_was_ordered_meanwhile),
        WITH_FIXTURE(an_order_names_a_node_that_was_forgotten_before_it_obeyed),
        WITH_FIXTURE(only_the_nodes_that_are_connected_at_once_are_limited),
        WITH_FIXTURE(late_receipts_lower_the_rate_openly_until_there_is_calm),
        WITH_FIXTURE(one_slow_link_does_not_lower_the_rate),
        WITH_FIXTURE(windows_that_fall_ever_further_behind_lower_the_rate),
        WITH_FIXTURE(a_backlog_of_windows_that_shrinks_does_not),
        WITH_FIXTURE(a_rate_that_proves_too_high_is_tried_ever_less_often),
        WITH_FIXTURE(nodes_that_an_overloaded_coordinator_keeps_waiting_are_not_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
