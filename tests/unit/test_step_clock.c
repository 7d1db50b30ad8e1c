#include "unit.h"

#include "sampling/step_clock.h"

#define TICK_NS (10 * MILLISECOND)
#define START_NS (100 * SECOND)

struct tally {
    int64_t first, count, end_ns, longest_ns;
};

static void take(void *context, int64_t number, int64_t count, int64_t start_ns, int64_t end_ns)
{
    struct tally *tally = context;
    tally->first = tally->count ? tally->first : number;
    assert_int_equal(number, tally->first + tally->count);
    assert_true(start_ns < end_ns && (!tally->count || start_ns == tally->end_ns));
    tally->count += count;
    tally->end_ns = end_ns;
    tally->longest_ns = MAX(tally->longest_ns, (end_ns - start_ns) / count);
}

struct job {
    int64_t step_ns, stride, steps;
    int64_t found_at;                        // the step
    int64_t first_variable, variable_stride; // the second is 0 for none
    int64_t stall_ns;                        // in step 20
    int64_t usual_stride;
    int64_t lag_ns; // from reading the count to reading the variable
};

static struct tally watch(struct job job)
{
    struct tally tally = {0};
    struct step_clock clock = {{&tally, take}, .earliest_ns = START_NS};
    for (int64_t now_ns = job.found_at * job.step_ns + 1, done = 0; done < job.steps;
         now_ns += TICK_NS) {
        int64_t worked_ns = now_ns - CLAMP(now_ns - 20 * job.step_ns, 0, job.stall_ns);
        done = MIN(worked_ns / job.step_ns, job.steps);
        int64_t variable =
            job.first_variable + (worked_ns + job.lag_ns) * job.variable_stride / job.step_ns;
        step_clock_read(&clock, (struct step_reading){START_NS + now_ns, TICK_NS,
                                                      (done - job.found_at) * job.stride,
                                                      job.variable_stride ? variable : -1,
                                                      job.stride == 1 ? job.found_at : 0,
                                                      job.stride == 1, true, job.usual_stride});
        step_clock_advance(&clock, START_NS + now_ns);
    }
    step_clock_restart(&clock);
    return tally;
}

TEST(steps_are_counted_however_long_they_are)
{
    const int64_t lengths_ns[] = {130 * MICROSECOND, 7 * MILLISECOND, 43 * MILLISECOND, 3 * SECOND};
    for (size_t i = 0; i < COUNT_OF(lengths_ns); i++) {
        for (int64_t stride = 1; stride <= 3; stride++) {
            struct tally tally = watch((struct job){lengths_ns[i], stride, .steps = 900});
            assert_int_equal(tally.count, 900);
            assert_int_equal(tally.first, 0);
            assert_in_range(tally.longest_ns, lengths_ns[i] * 9 / 10, lengths_ns[i] + TICK_NS);
        }
    }
}

TEST(steps_are_counted_though_each_tick_has_as_many)
{
    for (int64_t in_a_tick = 1; in_a_tick <= 10; in_a_tick++) {
        struct job job = {TICK_NS / in_a_tick, 2, .steps = 900, .usual_stride = 2};
        assert_int_equal(watch(job).count, 900);
    }
}

TEST(a_few_ticks_of_short_steps_are_counted)
{
    assert_int_equal(watch((struct job){1250 * MICROSECOND, 2, 12, .usual_stride = 2}).count, 12);
}

TEST(a_job_may_change_its_weights_more_often_than_its_optimizer_does)
{
    for (int64_t step_ns = 1300 * MICROSECOND; step_ns < SECOND; step_ns += step_ns / 16)
        assert_int_equal(watch((struct job){step_ns, 2, 900, .usual_stride = 1}).count, 900);
}

TEST(steps_are_counted_though_the_first_ticks_have_as_many)
{
    for (int64_t usual = 0; usual <= 1; usual++) {
        struct job job = {4970 * MICROSECOND, 3, 900, .usual_stride = usual};
        assert_int_equal(watch(job).count, 900);
    }
}

TEST(a_variable_that_keeps_pace_gives_the_numbers)
{
    struct job job = {43 * MILLISECOND, 2, 50, .first_variable = 7000, .variable_stride = 1};
    assert_int_equal(watch(job).first, 7000);
    assert_int_equal(watch(job).count, 50);
    job.variable_stride = 4; // it counts batches
    assert_int_equal(watch(job).first, 0);
}

TEST(short_steps_from_before_the_counter_was_found_are_added)
{
    assert_int_equal(watch((struct job){MILLISECOND, 1, 500, .found_at = 15}).count, 500);
    assert_int_equal(
        watch((struct job){1300 * MICROSECOND, 2, 500, 15, .variable_stride = 1}).count, 500);
}

TEST(they_are_added_though_a_step_ends_between_two_reads)
{
    struct job job = {130 * MICROSECOND, 2, 900, 15, .variable_stride = 1};
    job.lag_ns = 15 * MICROSECOND;
    assert_int_equal(watch(job).count, 900);
}

TEST(a_stall_among_short_steps_stands_alone)
{
    struct tally tally = watch((struct job){MILLISECOND, 1, 500, .stall_ns = SECOND});
    assert_int_equal(tally.count, 500);
    assert_in_range(tally.longest_ns, SECOND - TICK_NS, SECOND + 2 * TICK_NS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_are_counted_however_long_they_are),
        cmocka_unit_test(steps_are_counted_though_each_tick_has_as_many),
        cmocka_unit_test(a_few_ticks_of_short_steps_are_counted),
        cmocka_unit_test(a_job_may_change_its_weights_more_often_than_its_optimizer_does),
        cmocka_unit_test(steps_are_counted_though_the_first_ticks_have_as_many),
        cmocka_unit_test(a_variable_that_keeps_pace_gives_the_numbers),
        cmocka_unit_test(short_steps_from_before_the_counter_was_found_are_added),
        cmocka_unit_test(they_are_added_though_a_step_ends_between_two_reads),
        cmocka_unit_test(a_stall_among_short_steps_stands_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
