// One agent's requests against a real recording, on a clock of our own.
#include "scratch.h"
#include "unit.h"

#include "cluster/cluster.h"
#include "wire/message.h"

#include <stdio.h>
#include <string.h>

#define RUN_ID 77
#define INSTANCE 5

struct fixture {
    struct scratch folder;
    struct recording *recording;
    struct cluster *cluster;
    uint64_t acknowledged;
    int64_t now_ns;
};

static void on_reply(void *context, connection_id connection, const Wire__Reply *reply)
{
    (void)connection;
    if (reply->body_case == WIRE__REPLY__BODY_RECEIPT)
        ((struct fixture *)context)->acknowledged = reply->receipt->sequence;
}

static void on_node_changed(void *context, const char *node, const char *event)
{
    (void)context, (void)node, (void)event;
}

static void settle(struct fixture *fixture)
{
    struct error error;
    assert_true(cluster_settle(fixture->cluster, fixture->now_ns, &error));
}

static void start_coordinator(struct fixture *fixture)
{
    struct error error;
    struct run run = {RUN_ID, .nominal_period_ns = SECOND,
                      .settings = {SECOND, UNLIMITED, .gpu_nodes = UNLIMITED}};
    assert_true(
        recording_open_for_writing(fixture->folder.path, &fixture->recording, &run, &error));
    fixture->cluster =
        cluster_create(fixture->recording, &run, MINUTE,
                       (struct cluster_events){fixture, on_reply, .node_changed = on_node_changed},
                       fixture->now_ns);
    Wire__Node node = WIRE__NODE__INIT;
    node.name = "node";
    node.instance = INSTANCE;
    Wire__Poll poll = WIRE__POLL__INIT;
    poll.node = &node;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.body_case = WIRE__REQUEST__BODY_POLL;
    request.poll = &poll;
    assert_true(cluster_handle_request(fixture->cluster, 1, &request, fixture->now_ns));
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
static bool deliver(struct fixture *fixture, uint64_t run, uint64_t sequence, uint64_t oldest)
{
    struct buffer batch = {0};
    compress_bytes("", 0, &batch);
    Wire__Tally tally = WIRE__TALLY__INIT;
    tally.samples = 1;
    Wire__Delivery delivery = WIRE__DELIVERY__INIT;
    delivery.run = run;
    delivery.instance = INSTANCE;
    delivery.sequence = sequence;
    delivery.segment = sequence - (sequence - 1) % 3;
    delivery.oldest = oldest;
    delivery.period_ns = SECOND;
    delivery.tally = &tally;
    delivery.batch = (ProtobufCBinaryData){batch.size, batch.bytes};
    Wire__Request request = WIRE__REQUEST__INIT;
    request.body_case = WIRE__REQUEST__BODY_DELIVERY;
    request.delivery = &delivery;
    bool is_accepted = cluster_handle_request(fixture->cluster, 1, &request, fixture->now_ns);
    buffer_fini(&batch);
    return is_accepted;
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(a_duplicate_is_acknowledged_and_not_applied),
        WITH_FIXTURE(nothing_is_acknowledged_before_its_commit_or_lost_after),
        WITH_FIXTURE(a_batch_that_overtakes_another_waits_for_it),
        WITH_FIXTURE(batches_that_the_agent_dropped_are_counted),
        WITH_FIXTURE(a_batch_of_another_run_is_refused),
        WITH_FIXTURE(a_silent_node_is_lost_after_ten_seconds),
        WITH_FIXTURE(a_coordinator_that_stalls_loses_no_node_by_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
