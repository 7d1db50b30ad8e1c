#include "unit.h"

#include "discovery/child_cpu.h"

static const struct child_cpu childless;

TEST(children_from_before_the_run_and_sampled_ones_are_not_missed)
{
    struct child_cpu parent;
    child_cpu_restart(&parent, 500);
    parent.reaped_ns += 70 + 30;
    child_cpu_explain(&parent, &childless, 70);
    assert_int_equal(child_cpu_take_missed(&parent, true), 30);
    assert_int_equal(child_cpu_take_missed(&parent, true), 0);
}

TEST(a_child_that_is_reaped_before_we_see_it_end_is_not_missed)
{
    struct child_cpu parent = {.reaped_ns = 70};
    assert_int_equal(child_cpu_take_missed(&parent, false), 0);
    child_cpu_explain(&parent, &childless, 70);
    assert_int_equal(child_cpu_take_missed(&parent, false), 0);
}

TEST(a_grandchild_is_missed_once)
{
    struct child_cpu parent = {0}, child = {.reaped_ns = 40};
    assert_int_equal(child_cpu_take_missed(&child, true), 40);
    child_cpu_explain(&parent, &child, 5);
    parent.reaped_ns = 40 + 5;
    assert_int_equal(child_cpu_take_missed(&parent, true), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(children_from_before_the_run_and_sampled_ones_are_not_missed),
        cmocka_unit_test(a_child_that_is_reaped_before_we_see_it_end_is_not_missed),
        cmocka_unit_test(a_grandchild_is_missed_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
