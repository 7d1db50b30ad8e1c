#include "unit.h"

#include "ray/dashboard.h"

static const char reply[] =
    "{\"result\": true, \"msg\": \"\", \"data\": {\"result\": {\"total\": 7, \"result\": ["
    "{\"task_id\": \"a\", \"name\": \"read \\udc80 \\ud83d\\udc0d\", \"worker_id\": null,"
    " \"start_time_ms\": 1e300, \"profiling_data\": {\"component_id\": \"w\", \"events\": ["
    "{\"event_name\": \"task:execute\", \"start_time\": 1.5, \"end_time\": 2}]}},"
    " {\"task_id\": 5, \"error_type\": \"TASK_EXECUTION_EXCEPTION\","
    " \"error_message\": \"Traceback\\nValueError: x\"}]}}}";

static bool parse(size_t size, struct harvest *harvest)
{
    struct buffer text = {0};
    struct error error;
    *harvest = (struct harvest){0};
    buffer_append(&text, reply, size);
    bool is_sound =
        ray_reply_parse(&text, &harvest->texts, &harvest->tasks, &harvest->total, &error);
    buffer_fini(&text);
    return is_sound;
}

TEST(odd_fields_spoil_nothing_else_in_a_reply)
{
    struct harvest harvest;
    assert_true(parse(sizeof reply - 1, &harvest));
    const struct ray_task *tasks = harvest.tasks.items;
    assert_int_equal(harvest.total, 7);
    assert_int_equal(harvest.tasks.count, 2);
    assert_string_equal(tasks[0].name, "read \ufffd 🐍");
    assert_string_equal(tasks[0].worker, "w");
    assert_int_equal(tasks[0].whole.start_ns, 0);
    assert_int_equal(tasks[0].phases[1].start_ns, 1500 * MICROSECOND);
    assert_string_equal(tasks[1].error, "TASK_EXECUTION_EXCEPTION: ValueError: x");
    harvest_fini(&harvest);
}

TEST(a_reply_that_is_cut_anywhere_is_refused)
{
    for (size_t size = 0; size < sizeof reply - 1; size++) {
        struct harvest harvest;
        assert_false(parse(size, &harvest));
        harvest_fini(&harvest);
    }
}

TEST(the_token_goes_to_no_address_that_a_raylet_makes_up)
{
    struct dashboard dashboard;
    assert_true(dashboard_learn("127.0.0.1:8265", true, &dashboard) && dashboard.is_trusted);
    assert_true(dashboard_learn("192.0.2.1:8265", true, &dashboard) && !dashboard.is_trusted);
    assert_false(dashboard_learn("127.0.0.1:8265", false, &dashboard));
    assert_false(dashboard_learn("127.0.0.1:80@192.0.2.1", true, &dashboard));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(odd_fields_spoil_nothing_else_in_a_reply),
        cmocka_unit_test(a_reply_that_is_cut_anywhere_is_refused),
        cmocka_unit_test(the_token_goes_to_no_address_that_a_raylet_makes_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
