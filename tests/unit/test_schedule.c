#include "unit.h"

#include "cluster/schedule.h"
#include "common/clock.h"

#include <ctype.h>
#include <string.h>

// A letter for each node: c and g by kind, h for a head, and - for one that is absent. Capitals are
// sampled.
static void expect(struct schedule *schedule, int seconds, const char *before, const char *after)
{
    struct candidate nodes[32], *pointers[32];
    char found[32] = "";
    size_t count = strlen(before);
    for (size_t i = 0; i < count; i++) {
        int letter = tolower(before[i]);
        nodes[i] = (struct candidate){(int64_t)i, letter != '-', letter == 'h',
                                      letter == 'g' ? KIND_GPU : KIND_CPU,
                                      .is_sampled = isupper(before[i])};
        pointers[i] = &nodes[i];
    }
    schedule_update(schedule, pointers, count, seconds * SECOND);
    for (size_t i = 0; i < count; i++)
        found[i] = (char)(nodes[i].is_sampled ? toupper(before[i]) : tolower(before[i]));
    assert_string_equal(found, after);
}

#define SCHEDULE(nodes, gpu_nodes) (&(struct schedule){nodes, gpu_nodes, .lend_after_ns = MINUTE})

TEST(with_no_quota_every_node_is_sampled)
{
    expect(SCHEDULE(-1, -1), 0, "cg-h", "CG-H");
}

TEST(nodes_alone_takes_any_kind_and_heads_do_not_count)
{
    expect(SCHEDULE(2, -1), 0, "hggch", "HGGcH");
}

TEST(sample_gpu_alone_limits_only_gpu_nodes)
{
    expect(SCHEDULE(-1, 1), 0, "ggccc", "GgCCC");
}

TEST(a_lost_node_is_replaced_by_its_kind_and_stands_by_when_it_returns)
{
    struct schedule *schedule = SCHEDULE(2, 1);
    expect(schedule, 0, "ccgg", "CcGg");
    expect(schedule, 1, "Cc-g", "Cc-G");
    expect(schedule, 2, "CcgG", "CcgG");
}

TEST(places_are_lent_after_a_minute_and_returned)
{
    struct schedule *schedule = SCHEDULE(4, 2);
    expect(schedule, 0, "ccccc", "CCccc");
    expect(schedule, 59, "CCccc", "CCccc");
    expect(schedule, 60, "CCccc", "CCCCc");
    expect(schedule, 61, "CCCCcg", "CCCccG");
    // The place that falls empty now has its own minute, and the old loan stands meanwhile.
    expect(schedule, 100, "CCCcc-", "CCCcc-");
    expect(schedule, 160, "CCCcc-", "CCCCc-");
}

TEST(gpu_nodes_borrow_too)
{
    struct schedule *schedule = SCHEDULE(3, 1);
    expect(schedule, 0, "gggg", "Gggg");
    expect(schedule, 60, "Gggg", "GGGg");
}

TEST(turns_go_round_evenly_and_each_lasts_its_time)
{
    struct schedule schedule = {2, -1, .rotate_ns = 10 * SECOND};
    struct candidate nodes[5], *pointers[5];
    int seconds_sampled[5] = {0};
    for (int i = 0; i < 5; i++) {
        nodes[i] = (struct candidate){i, .is_present = true};
        pointers[i] = &nodes[i];
    }
    for (int64_t second = 1; second <= 100; second++) {
        schedule_update(&schedule, pointers, 5, second * (SECOND + 1));
        for (int i = 0; i < 5; i++)
            seconds_sampled[i] += nodes[i].is_sampled;
        assert_int_equal(nodes[4].is_sampled,
                         (second - 1) / 10 % 5 % 2 == 0 && (second - 1) % 50 >= 10);
    }
    for (int i = 0; i < 5; i++)
        assert_int_equal(seconds_sampled[i], 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_quota_every_node_is_sampled),
        cmocka_unit_test(nodes_alone_takes_any_kind_and_heads_do_not_count),
        cmocka_unit_test(sample_gpu_alone_limits_only_gpu_nodes),
        cmocka_unit_test(a_lost_node_is_replaced_by_its_kind_and_stands_by_when_it_returns),
        cmocka_unit_test(places_are_lent_after_a_minute_and_returned),
        cmocka_unit_test(gpu_nodes_borrow_too),
        cmocka_unit_test(turns_go_round_evenly_and_each_lasts_its_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
