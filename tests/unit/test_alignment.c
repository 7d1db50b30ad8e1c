#include "unit.h"

#include "analysis/alignment.h"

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

TEST(with_no_probes_real_time_aligns)
{
    struct alignment alignment = {.fallback_offset_ns = -HOUR};
    alignment_prune(&alignment);
    assert_int_equal(alignment_apply(&alignment, HOUR + SECOND), SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drift_is_followed_and_delayed_probes_are_ignored),
        cmocka_unit_test(with_no_probes_real_time_aligns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
