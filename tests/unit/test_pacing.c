#include "unit.h"

#include "sampling/pacing.h"

#define PERIOD_NS (10 * MILLISECOND)
#define QUICK_NS (50 * MICROSECOND)

struct busy_clock {
    struct clock clock;
    int64_t now_ns, cpu_ns;
};

static int64_t read_ns(const struct clock *clock, clockid_t id)
{
    const struct busy_clock *busy = (const struct busy_clock *)clock;
    return id == CLOCK_MONOTONIC ? busy->now_ns : busy->cpu_ns;
}

struct outcome {
    double lost, rested; // shares of the ticks: of the neighbours', and of the target's own
};

// A minute in which every `interval`th read takes four periods, on a CPU or waiting for one.
static struct outcome read_for_a_minute(int interval, bool uses_cpu)
{
    struct busy_clock busy = {{read_ns}, .now_ns = HOUR};
    struct allowance allowance = {PERIOD_NS, PERIOD_NS / 4, 0.5, true};
    struct pacing pacing = {0};
    struct outcome outcome = {0};
    double tick = (double)PERIOD_NS / MINUTE;
    for (int reads = 0; busy.now_ns < HOUR + MINUTE;) {
        if (pacing_must_rest(&pacing, busy.now_ns)) {
            outcome.rested += tick;
            busy.now_ns += PERIOD_NS;
            continue;
        }
        bool is_slow = ++reads % interval == 0;
        int64_t start_ns = busy.now_ns, periods = is_slow ? 4 : 1;
        int64_t length_ns = is_slow ? periods * PERIOD_NS : QUICK_NS;
        pacing_begin_read(&pacing, &busy.clock, busy.now_ns);
        busy.now_ns += length_ns;
        busy.cpu_ns += uses_cpu ? length_ns : QUICK_NS;
        pacing_end_read(&pacing, &busy.clock, allowance);
        busy.now_ns = start_ns + periods * PERIOD_NS;
        outcome.lost += tick * (double)(periods - 1);
    }
    return outcome;
}

TEST(slow_reads_cost_the_neighbours_little_however_they_are_spaced)
{
    for (int interval = 1; interval < 1000; interval += 1 + interval / 4)
        assert_in_range(read_for_a_minute(interval, true).lost * 10000, 1, 120); // 1%, and savings
}

TEST(reads_that_are_slow_for_want_of_a_cpu_cost_the_target_nothing)
{
    assert_true(read_for_a_minute(10, false).rested == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_reads_cost_the_neighbours_little_however_they_are_spaced),
        cmocka_unit_test(reads_that_are_slow_for_want_of_a_cpu_cost_the_target_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
