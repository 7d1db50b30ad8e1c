#include "unit.h"

#include "store/alignment.h"

// A node whose clock is an hour ahead, and gains 100 ppm.
static int64_t node_clock(int64_t run_ns)
{
    return HOUR + run_ns + run_ns / 10000;
}

static void add_probe(struct alignment *alignment, int64_t run_ns, int64_t delay_one_way_ns)
{
    int64_t at_ns = node_clock(run_ns);
    array_push(&alignment->probes,
               (struct clock_probe){at_ns, run_ns - at_ns + delay_one_way_ns / 2,
                                    200 * MICROSECOND + delay_one_way_ns});
}

TEST(drift_is_followed_and_delayed_probes_are_ignored)
{
    struct alignment alignment = {0};
    for (int i = 0; i <= 12; i++)
        add_probe(&alignment, 10 * SECOND * i, i % 3 == 1 ? 40 * MILLISECOND : 0);
    alignment_prune(&alignment);
    for (int64_t run_ns = SECOND; run_ns < 2 * MINUTE; run_ns += 7 * SECOND)
        assert_in_range(alignment_apply(&alignment, node_clock(run_ns)), run_ns - MICROSECOND,
                        run_ns + MICROSECOND);
    array_fini(&alignment.probes);
}

TEST(the_bound_is_tight_on_a_quiet_link_and_holds_when_all_delay_is_one_way)
{
    for (int64_t delay_ns = 0; delay_ns <= 40 * MILLISECOND; delay_ns += 40 * MILLISECOND) {
        struct alignment alignment = {0};
        for (int i = 0; i <= 20; i++)
            add_probe(&alignment, 3 * SECOND * i, delay_ns);
        alignment_prune(&alignment);
        int64_t error_ns = alignment_apply(&alignment, node_clock(10 * SECOND)) - 10 * SECOND;
        assert_in_range(alignment_bound_ns(&alignment, node_clock(0), node_clock(MINUTE)),
                        llabs(error_ns), delay_ns / 2 + MILLISECOND / 2);
        alignment_fini(&alignment);
    }
}

TEST(a_clock_that_stood_still_between_two_probes_widens_the_bound_by_as_much)
{
    struct alignment alignment = {0};
    array_push(&alignment.probes, (struct clock_probe){10 * SECOND, 0, MICROSECOND});
    array_push(&alignment.probes, (struct clock_probe){13 * SECOND, MINUTE, MICROSECOND});
    assert_in_range(alignment_bound_ns(&alignment, 11 * SECOND, 12 * SECOND), MINUTE - MILLISECOND,
                    MINUTE + MILLISECOND);
    alignment_fini(&alignment);
}

TEST(with_no_probes_real_time_aligns)
{
    struct alignment alignment = {.fallback_offset_ns = -HOUR};
    alignment_prune(&alignment);
    assert_int_equal(alignment_apply(&alignment, HOUR + SECOND), SECOND);
    assert_int_equal(alignment_bound_ns(&alignment, 0, SECOND), NO_BOUND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drift_is_followed_and_delayed_probes_are_ignored),
        cmocka_unit_test(the_bound_is_tight_on_a_quiet_link_and_holds_when_all_delay_is_one_way),
        cmocka_unit_test(a_clock_that_stood_still_between_two_probes_widens_the_bound_by_as_much),
        cmocka_unit_test(with_no_probes_real_time_aligns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
