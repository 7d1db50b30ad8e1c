#include "unit.h"

#include "common/clock.h"
#include "os/core_timer.h"

#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

struct caller {
    struct core_timer *timer;
    int wanted, found;
    enum core_outcome outcome;
    int64_t time_ns;
    atomic_bool is_called;
};

static void note_call(void *context)
{
    struct caller *caller = context;
    caller->time_ns = clock_monotonic_ns();
    caller->found = sched_getcpu();
    caller->outcome = core_timer_check(caller->timer, caller->wanted);
    caller->is_called = true;
}

// A time that has passed before the timer learns of it is dropped, so this goes on adding them.
static void await_call(struct caller *caller, int core)
{
    caller->wanted = core;
    caller->is_called = false;
    int64_t first_ns = clock_monotonic_ns() + MILLISECOND;
    for (int64_t ahead_ns = MILLISECOND; !caller->is_called; ahead_ns *= 2) {
        if (core_timer_lock(caller->timer)) {
            core_timer_add(caller->timer, clock_monotonic_ns() + ahead_ns);
            core_timer_unlock(caller->timer);
        }
        usleep(2 * ahead_ns / MICROSECOND);
    }
    assert_true(caller->time_ns >= first_ns);
}

static int find_core(const cpu_set_t *cores, int first)
{
    while (first < CPU_SETSIZE && !CPU_ISSET(first, cores))
        first++;
    return first;
}

TEST(it_follows_to_each_core_that_the_process_may_use_and_to_no_other)
{
    cpu_set_t cores;
    assert_int_equal(sched_getaffinity(0, sizeof cores, &cores), 0);
    int first = find_core(&cores, 0), second = find_core(&cores, first + 1);
    if (second == CPU_SETSIZE)
        skip();
    struct caller caller = {0};
    assert_non_null(caller.timer = core_timer_create(note_call, &caller));

    await_call(&caller, first);
    await_call(&caller, second);
    assert_int_equal(caller.found, first);
    assert_int_equal(caller.outcome, CORE_MISSED);

    CPU_CLR(first, &cores);
    assert_int_equal(sched_setaffinity(0, sizeof cores, &cores), 0);
    for (int i = 0; i < 2; i++) {
        await_call(&caller, first);
        assert_int_equal(caller.found, second);
        assert_int_equal(caller.outcome, CORE_DENIED);
    }
    core_timer_destroy(caller.timer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_follows_to_each_core_that_the_process_may_use_and_to_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
