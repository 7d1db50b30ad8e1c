// The real service and recording on a simulated clock, fed by one made-up node at 10 Hz.
#include "../bench/job.h"
#include "../unit/scratch.h"
#include "../unit/unit.h"
#include "clock.h"

#include "link/loop.h"
#include "query/query.h"
#include "service/state.h"
#include "store/sql.h"

#include <string.h>

#define INSTANCE 5
#define CONNECTION 1000
#define PERIOD_NS (100 * MILLISECOND)

struct fixture {
    struct simulated_clock clock;
    struct scratch folder;
    uv_loop_t loop;
    struct service_settings settings;
    struct service *service;

    struct job job;
    struct job_node node;
    uint64_t sequence, segment;
    int segment_seconds;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);
    fixture->clock = simulated_clock_start();
    fixture->folder = scratch_create();
    fixture->settings = (struct service_settings){RUN_FLAGS_INIT, .has_one_job = true};
    fixture->settings.flags.out = fixture->folder.path;
    fixture->segment_seconds = 5;
    struct error error;
    assert_true(endpoint_parse("127.0.0.1:0", true, &fixture->settings.endpoint, &error));
    uv_loop_init(&fixture->loop);
    job_init(&fixture->job);
    fixture->node.job = &fixture->job;
    fixture->node.period_ns = PERIOD_NS;
    encoder_init(&fixture->node.encoder, 0, PERIOD_NS);
    job_begin_segment(&fixture->node, fixture->clock.now_ns);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    service_destroy(fixture->service);
    loop_finish(&fixture->loop);
    scratch_remove(&fixture->folder);
    encoder_fini(&fixture->node.encoder);
    buffer_fini(&fixture->node.bytes);
    free(fixture);
    return 0;
}

static void start(struct fixture *fixture)
{
    struct error error;
    assert_true(service_create(&fixture->loop, &fixture->clock.clock, &fixture->settings,
                               &fixture->service, &error));
}

// Returns once the other threads have done what the step gave them.
static void step(struct fixture *fixture)
{
    struct service *service = fixture->service;
    service_step(service);
    while (service->maintenance.is_busy || service->state == RUN_WRITING)
        uv_run(&fixture->loop, UV_RUN_ONCE);
}

static void send_request(struct fixture *fixture, const Wire__Request *request)
{
    assert_true(cluster_handle_request(fixture->service->cluster, CONNECTION, request,
                                       service_time_ns(fixture->service)));
}

static void send_poll(struct fixture *fixture)
{
    Wire__Node node = WIRE__NODE__INIT;
    node.name = "node";
    node.instance = INSTANCE;
    Wire__Probe probe = WIRE__PROBE__INIT;
    probe.sent_ns = fixture->clock.now_ns - 1;
    probe.arrived_ns = probe.answered_ns = service_time_ns(fixture->service);
    probe.returned_ns = fixture->clock.now_ns + 1;
    Wire__Poll poll = WIRE__POLL__INIT;
    poll.node = &node;
    poll.probe = &probe;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.body_case = WIRE__REQUEST__BODY_POLL;
    request.poll = &poll;
    send_request(fixture, &request);
}

static void send_batch(struct fixture *fixture)
{
    Wire__Delivery *delivery = &fixture->node.delivery;
    delivery->run = fixture->service->run.id;
    delivery->instance = INSTANCE;
    delivery->sequence = delivery->oldest = ++fixture->sequence;
    if (fixture->node.starts_segment)
        fixture->segment = fixture->sequence;
    delivery->segment = fixture->segment;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.body_case = WIRE__REQUEST__BODY_DELIVERY;
    request.delivery = delivery;
    send_request(fixture, &request);
    job_turn_page(&fixture->node, fixture->sequence % fixture->segment_seconds == 0);
}

// The node polls and delivers once a second.
static void record_seconds(struct fixture *fixture, int seconds)
{
    while (seconds--) {
        fixture->clock.now_ns += SECOND;
        send_poll(fixture);
        job_sample(&fixture->node, SECOND / PERIOD_NS);
        send_batch(fixture);
        step(fixture);
    }
}

static int64_t ask(struct fixture *fixture, const char *query)
{
    return sql_integer(fixture->service->recording, query, NULL);
}

// Of one worker.
static int64_t readable_seconds(struct fixture *fixture)
{
    struct profile profile;
    struct aggregate totals;
    struct error error;
    assert_true(profile_init(&profile, fixture->service->recording, SELECT_EVERYTHING, &error));
    query_run(&profile, &(struct query){FACTS_SAMPLES, .metrics = FIELD(WALL_NS)}, &totals);
    assert_int_equal(totals.count, 1);
    int64_t weight_ns = aggregate_integer(&totals, 0, FIELD_WALL_NS);
    aggregate_fini(&totals);
    profile_fini(&profile);
    assert_int_equal(ask(fixture, "SELECT samples FROM agents"), weight_ns / PERIOD_NS);
    return weight_ns / WORKERS / SECOND;
}

TEST(a_flight_recorder_holds_the_last_seconds_in_bounded_disk)
{
    struct fixture *fixture = *state;
    fixture->settings.flags.keep_ns = 40 * SECOND;
    start(fixture);
    record_seconds(fixture, 100);
    int64_t early_pages = ask(fixture, "PRAGMA page_count");
    record_seconds(fixture, 200);
    assert_in_range(ask(fixture, "PRAGMA page_count"), 1, early_pages * 5 / 4);
    assert_in_range(readable_seconds(fixture), 40, 55);
    assert_in_range(ask(fixture, "SELECT count(*) FROM probes"), 2, 60);
}

TEST(the_end_of_a_job_stays_however_long_the_run_goes_on)
{
    struct fixture *fixture = *state;
    fixture->settings.flags.keep_ns = 40 * SECOND;
    start(fixture);
    record_seconds(fixture, 100);

    // The job dies in the first second of a segment.
    Wire__Inventory__Entry process = WIRE__INVENTORY__ENTRY__INIT;
    Wire__Death death = WIRE__DEATH__INIT, *deaths = &death;
    death.process = &process;
    death.time_ns = fixture->clock.now_ns;
    job_sample(&fixture->node, 1);
    fixture->node.delivery.deaths = &deaths;
    fixture->node.delivery.n_deaths = 1;
    send_batch(fixture);

    fixture->node.is_idle = true;
    job_begin_segment(&fixture->node, fixture->node.delivery.end_ns);
    record_seconds(fixture, 600);
    assert_in_range(readable_seconds(fixture), 40, 50);
    assert_int_equal(ask(fixture, "SELECT count(*) FROM deaths"), 1);
    assert_in_range(ask(fixture, "SELECT min(run_start_ns) FROM segments"), 50 * SECOND,
                    60 * SECOND);
    // The job's end and the latest idle time: each is 40 to 55 s, in segments of 5 s.
    assert_in_range(ask(fixture, "SELECT count(*) FROM segments"), 2 * 8, 2 * 11);
}

TEST(keeping_less_from_mid_run_leaves_the_tables_true)
{
    struct fixture *fixture = *state;
    start(fixture);
    record_seconds(fixture, 60);
    assert_int_equal(ask(fixture, "SELECT count(*) FROM threads"), WORKERS);

    Wire__Change change = WIRE__CHANGE__INIT;
    change.period_ns = change.nodes = change.gpu_nodes = change.max_targets = NOT_GIVEN;
    change.keep_ns = 10 * SECOND;
    Wire__Command command = WIRE__COMMAND__INIT;
    command.verb = WIRE__VERB__CHANGE;
    command.change = &change;
    command.brief = true;
    commands_obey(fixture->service, CONNECTION + 1, &command);
    record_seconds(fixture, 20);
    service_begin_stop(fixture->service, 0);
    step(fixture);
    int64_t seconds = readable_seconds(fixture);
    assert_in_range(seconds, 10, 20);
    assert_int_equal(ask(fixture, "SELECT sum(wall_ns) FROM threads"), seconds * WORKERS * SECOND);
}

TEST(a_run_stops_after_its_duration_and_waits_only_so_long_for_a_node)
{
    struct fixture *fixture = *state;
    fixture->settings.flags.duration_ns = 30 * SECOND;
    start(fixture);
    record_seconds(fixture, 29);
    assert_false(service_is_stopping(fixture->service));
    record_seconds(fixture, 10);
    assert_int_equal(fixture->service->state, RUN_DRAINING);
    record_seconds(fixture, 1);
    struct error error;
    const cJSON *summary = service_outcome(fixture->service, &error);
    assert_int_equal(json_number(summary, "seconds"), 30);
    assert_true(cJSON_IsFalse(cJSON_GetObjectItem(summary, "complete")));
    char *text = cJSON_Print(summary);
    assert_non_null(strstr(text, "node node did not answer"));
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(a_flight_recorder_holds_the_last_seconds_in_bounded_disk),
        WITH_FIXTURE(the_end_of_a_job_stays_however_long_the_run_goes_on),
        WITH_FIXTURE(keeping_less_from_mid_run_leaves_the_tables_true),
        WITH_FIXTURE(a_run_stops_after_its_duration_and_waits_only_so_long_for_a_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
