// The real sampler on a simulated clock. Its targets are two real interpreters that stand still.
#include "../unit/unit.h"
#include "clock.h"

#include "codec/decoder.h"
#include "sampling/sampler.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PERIOD_NS (10 * MILLISECOND)
#define SCRIPT                                                                           \
    "import _thread, os, signal, sys\n"                                                  \
    "signal.signal(signal.SIGHUP, lambda *_: os.execv(sys.executable, sys.orig_argv))\n" \
    "def multiply(*_):\n"                                                                \
    "    for _ in range(50): _thread.start_new_thread(park, ())\n"                       \
    "def park():\n"                                                                      \
    "    os.write(1, b'.')\n"                                                            \
    "    while True: signal.pause()\n"                                                   \
    "signal.signal(signal.SIGUSR1, multiply)\n"                                          \
    "park()"

// Stands between the sampler and a target's memory.
struct metered_memory {
    struct memory memory, *real;
    struct fixture *fixture;
    int64_t cost_ns, wait_ns; // of each tick, on a CPU and off it
    int64_t last_tick, ticks;
};

struct fixture {
    struct simulated_clock clock;
    pid_t pids[2];
    int ready[2]; // a pipe, to which each start of an interpreter writes a byte
    struct metered_memory memories[2];
    struct sampler sampler;
    Wire__Plan plan;
    int64_t wakeups, tick_cpu_ns;

    // What has been delivered.
    struct dictionary dictionary;
    struct decoder decoder;
    Wire__Tally sum;
    int64_t first_ns, end_ns, period_ns, weight_ns, segments, notices, sources;
    bool is_slowed;
};

static void add_weight(void *context, const struct span *span)
{
    ((struct fixture *)context)->weight_ns += span->weight_ns;
}

static void restart_decoder(struct fixture *fixture)
{
    decoder_end(&fixture->decoder);
    decoder_fini(&fixture->decoder);
    decoder_init(&fixture->decoder, &fixture->dictionary,
                 (struct decoder_sink){fixture, .span = add_weight});
}

static bool deliver(void *context, Wire__Delivery *delivery, bool starts_segment)
{
    struct fixture *fixture = context;
    if (starts_segment)
        restart_decoder(fixture);
    assert_true(decoder_add_batch(&fixture->decoder, delivery->batch.data, delivery->batch.len));
    assert_true(delivery->start_ns >= fixture->end_ns);
    fixture->notices += (int64_t)delivery->n_notices;
    fixture->sources += (int64_t)delivery->n_sources;
    fixture->segments += starts_segment;
    fixture->first_ns = fixture->first_ns ? fixture->first_ns : delivery->start_ns;
    fixture->end_ns = delivery->end_ns;
    fixture->period_ns = delivery->period_ns;
    fixture->is_slowed = delivery->slowed;
    fixture->sum.ticks += delivery->tally->ticks;
    fixture->sum.late_ticks += delivery->tally->late_ticks;
    fixture->sum.gap_ns += delivery->tally->gap_ns;
    return true;
}

static size_t gather(struct memory *memory, const struct region *regions, size_t count)
{
    struct metered_memory *metered = (struct metered_memory *)memory;
    if (metered->last_tick != metered->fixture->wakeups) {
        metered->last_tick = metered->fixture->wakeups;
        metered->fixture->clock.now_ns += metered->cost_ns + metered->wait_ns;
        metered->fixture->clock.cpu_ns += metered->cost_ns;
        metered->ticks++;
    }
    return metered->real->gather(metered->real, regions, count);
}

static void wait_until_ready(const struct fixture *fixture)
{
    char byte;
    assert_int_equal(read(fixture->ready[0], &byte, 1), 1);
}

static pid_t start_python(const struct fixture *fixture)
{
    pid_t pid = fork();
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(fixture->ready[1], STDOUT_FILENO);
        execl(PYTHON, PYTHON, "-Sc", SCRIPT, NULL);
        _exit(EXIT_FAILED);
    }
    wait_until_ready(fixture);
    return pid;
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);
    *fixture = (struct fixture){simulated_clock_start(), .plan = WIRE__PLAN__INIT};
    assert_int_equal(pipe(fixture->ready), 0);
    for (size_t i = 0; i < 2; i++)
        fixture->pids[i] = start_python(fixture);
    fixture->plan.period_ns = PERIOD_NS;
    fixture->plan.segment_ns = MAX_SEGMENT_NS;
    dictionary_init(&fixture->dictionary);
    struct scope scope = {{fixture->pids, .count = 2}, .user = ANY_USER};
    struct error error;
    assert_true(sampler_init(&fixture->sampler, &fixture->clock.clock, scope,
                             (struct batch_sink){fixture, deliver}, &error));
    fixture->sampler.ignores_gpus = true;
    assert_int_equal(fixture->sampler.discovery.programs.count, 2);
    for (size_t i = 0; i < 2; i++) {
        struct python *python = &fixture->sampler.discovery.programs.items[i]->python;
        fixture->memories[i] =
            (struct metered_memory){{gather}, python->memory, .fixture = fixture};
        python->memory = &fixture->memories[i].memory;
    }
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    sampler_stop(&fixture->sampler);
    sampler_fini(&fixture->sampler);
    decoder_end(&fixture->decoder);
    decoder_fini(&fixture->decoder);
    dictionary_fini(&fixture->dictionary);
    for (size_t i = 0; i < 2; i++) {
        kill(fixture->pids[i], SIGKILL);
        waitpid(fixture->pids[i], NULL, 0);
        close(fixture->ready[i]);
    }
    free(fixture);
    return 0;
}

// Wakes the sampler once, and sleeps for as long as it asks.
static void wake(struct fixture *fixture)
{
    fixture->wakeups++;
    fixture->clock.cpu_ns += fixture->tick_cpu_ns;
    int64_t next_ns = sampler_run(&fixture->sampler);
    fixture->clock.now_ns = MAX(fixture->clock.now_ns, next_ns);
}

static void run_for(struct fixture *fixture, int64_t duration_ns)
{
    if (!fixture->sampler.plan)
        sampler_start(&fixture->sampler, &fixture->plan);
    for (int64_t end_ns = fixture->clock.now_ns + duration_ns; fixture->clock.now_ns < end_ns;)
        wake(fixture);
}

static void assert_weights_add_up(struct fixture *fixture)
{
    fixture->wakeups++;
    sampler_stop(&fixture->sampler);
    restart_decoder(fixture);
    int64_t wall_ns = fixture->end_ns - fixture->first_ns;
    assert_in_range(fixture->clock.now_ns - HOUR, wall_ns - fixture->period_ns,
                    wall_ns + fixture->period_ns);
    int64_t sampled_ns = wall_ns - fixture->sum.gap_ns;
    assert_int_equal(fixture->weight_ns, 2 * sampled_ns);
}

TEST(each_period_has_one_tick_and_no_time_is_lost_between_segments)
{
    struct fixture *fixture = *state;
    run_for(fixture, 63 * SECOND);
    assert_weights_add_up(fixture);
    assert_int_equal(fixture->segments, 2);
    assert_in_range(fixture->sum.ticks, 6300, 6301);
    assert_int_equal(fixture->memories[0].ticks, fixture->sum.ticks);
    assert_int_equal(fixture->sum.late_ticks + fixture->sum.gap_ns, 0);
}

TEST(work_with_the_period_of_the_tick_gets_its_share)
{
    struct fixture *fixture = *state;
    int tenths[10] = {0};
    run_for(fixture, SECOND);
    for (int i = 0; i < 5000; i++, wake(fixture))
        tenths[fixture->clock.now_ns % PERIOD_NS * 10 / PERIOD_NS]++;
    for (size_t i = 0; i < COUNT_OF(tenths); i++)
        assert_in_range(tenths[i], 440, 560);
}

TEST(short_stalls_count_as_late_ticks_and_a_long_one_as_a_gap)
{
    struct fixture *fixture = *state;
    static const int stalls_ms[] = {600, 600, 1500};
    for (size_t i = 0; i < COUNT_OF(stalls_ms); i++) {
        run_for(fixture, SECOND);
        fixture->clock.now_ns += stalls_ms[i] * MILLISECOND;
    }
    run_for(fixture, SECOND);
    assert_weights_add_up(fixture);
    assert_int_equal(fixture->sum.late_ticks, 120);
    assert_in_range(fixture->sum.gap_ns, 1500 * MILLISECOND, 1500 * MILLISECOND + PERIOD_NS);
}

TEST(a_flush_or_a_stop_after_a_stall_delivers_up_to_the_present)
{
    struct fixture *fixture = *state;
    run_for(fixture, SECOND / 2);
    fixture->clock.now_ns += SECOND / 5;
    sampler_start(&fixture->sampler, &fixture->plan);
    assert_true(fixture->end_ns >= fixture->clock.now_ns - PERIOD_NS);
    fixture->clock.now_ns += SECOND / 5;
    assert_weights_add_up(fixture);
}

TEST(the_budget_lowers_the_rate_and_gives_it_back)
{
    struct fixture *fixture = *state;
    fixture->plan.cpu_budget = 0.05;
    fixture->tick_cpu_ns = 750 * MICROSECOND;
    run_for(fixture, MINUTE);
    assert_true(fixture->is_slowed);
    assert_int_equal(fixture->period_ns, 2 * PERIOD_NS);

    fixture->tick_cpu_ns = 100 * MICROSECOND;
    run_for(fixture, 5 * SECOND);
    assert_false(fixture->is_slowed);
    assert_int_equal(fixture->period_ns, PERIOD_NS);
    assert_weights_add_up(fixture);
}

TEST(one_costly_moment_does_not_lower_the_rate)
{
    struct fixture *fixture = *state;
    fixture->plan.cpu_budget = 0.05;
    run_for(fixture, 3 * SECOND);
    fixture->clock.cpu_ns += 2 * SECOND;
    run_for(fixture, 5 * SECOND);
    assert_int_equal(fixture->segments, 1);
}

TEST(a_costly_start_does_not_lower_the_rate)
{
    struct fixture *fixture = *state;
    fixture->plan.cpu_budget = 0.05;
    fixture->tick_cpu_ns = 1500 * MICROSECOND;
    run_for(fixture, 6 * SECOND);
    fixture->tick_cpu_ns = 450 * MICROSECOND;
    run_for(fixture, 10 * SECOND);
    assert_int_equal(fixture->segments, 1);
}

TEST(a_target_that_is_slow_to_read_leaves_another_its_ticks)
{
    struct fixture *fixture = *state;
    fixture->memories[1].cost_ns = 10 * PERIOD_NS;
    run_for(fixture, MINUTE);
    assert_in_range(fixture->memories[0].ticks, 5880, 6001);
    assert_in_range(fixture->memories[1].ticks, 5, 10);
    assert_int_equal(fixture->notices, 1);
}

TEST(a_costly_target_pays_with_its_own_rate)
{
    struct fixture *fixture = *state;
    fixture->plan.cpu_budget = 0.05;
    fixture->memories[1].cost_ns = 2 * MILLISECOND;
    run_for(fixture, MINUTE);
    assert_int_equal(fixture->period_ns, PERIOD_NS);
    assert_in_range(fixture->memories[0].ticks, 5940, 6001);
    assert_in_range(fixture->memories[1].ticks, 800, 1000);
    assert_int_equal(fixture->sum.late_ticks, 0);
}

TEST(threads_are_read_though_listing_them_takes_the_whole_allowance)
{
    struct fixture *fixture = *state;
    kill(fixture->pids[1], SIGUSR1);
    for (int i = 0; i < 50; i++)
        wait_until_ready(fixture);
    fixture->memories[1].cost_ns = PERIOD_NS / 3;
    run_for(fixture, SECOND);
    sampler_stop(&fixture->sampler);
    restart_decoder(fixture);
    assert_int_equal(fixture->weight_ns, 52 * (fixture->end_ns - fixture->first_ns));
}

TEST(a_target_does_not_pay_for_the_agents_waits_for_a_cpu)
{
    struct fixture *fixture = *state;
    fixture->plan.cpu_budget = 0.05;
    fixture->memories[1].cost_ns = 100 * MICROSECOND;
    for (int second = 0; second < 30; second++) {
        fixture->memories[1].wait_ns = 15 * MILLISECOND;
        run_for(fixture, SECOND / 5);
        fixture->memories[1].wait_ns = 0;
        run_for(fixture, 4 * SECOND / 5);
    }
    assert_int_equal(fixture->memories[1].ticks, fixture->memories[0].ticks);
}

TEST(a_target_that_blocks_its_reader_gets_at_most_half_of_the_time)
{
    struct fixture *fixture = *state;
    fixture->memories[1].wait_ns = 10 * PERIOD_NS;
    run_for(fixture, MINUTE);
    assert_in_range(fixture->memories[1].ticks, 290, 315);
}

// An interpreter that is not position-independent has its runtime at the same address again.
TEST(a_new_program_under_the_same_pid_is_not_sampled_as_the_old)
{
    struct fixture *fixture = *state;
    run_for(fixture, SECOND);
    kill(fixture->pids[0], SIGHUP);
    wait_until_ready(fixture);
    int64_t ticks = fixture->memories[0].ticks;
    run_for(fixture, SECOND);
    assert_in_range(fixture->memories[0].ticks - ticks, 0, 1);
    assert_int_equal(fixture->sampler.discovery.programs.count, 2);
}

TEST(segments_are_as_long_as_the_plan_says)
{
    struct fixture *fixture = *state;
    fixture->plan.segment_ns = 2 * SECOND;
    run_for(fixture, 9 * SECOND);
    assert_weights_add_up(fixture);
    assert_int_equal(fixture->segments, 5);
}

TEST(a_step_of_real_time_ends_the_segment)
{
    struct fixture *fixture = *state;
    run_for(fixture, 2 * SECOND);
    fixture->clock.real_offset_ns += HOUR;
    run_for(fixture, 3 * SECOND);
    assert_weights_add_up(fixture);
    assert_int_equal(fixture->segments, 2);
}

TEST(source_that_is_in_use_and_notices_are_sent_again_each_day)
{
    struct fixture *fixture = *state;
    struct recorder *recorder = &fixture->sampler.recorder;
    run_for(fixture, SECOND);
    struct buffer text = {0};
    buffer_append_text(&text, "pass\n");
    struct source_file *file = sources_add(&recorder->captured, 1, (Wire__Source)WIRE__SOURCE__INIT,
                                           &text, SOURCE_EXCERPTS);
    for (int half_days = 0; half_days < 5; half_days++) {
        run_for(fixture, SECOND);
        source_file_want_lines(file, 1, 1);
        attachments_notice(&recorder->attachments, "is being tested");
        run_for(fixture, 2 * SECOND);
        assert_int_equal(fixture->sources, 1 + half_days / 2);
        assert_int_equal(fixture->notices, 1 + half_days / 2);
        fixture->clock.now_ns += 12 * HOUR;
    }
    source_file_release(file);
    buffer_fini(&text);
}

TEST(a_process_that_is_sent_code_without_end_has_all_of_it_captured)
{
    struct fixture *fixture = *state;
    struct sources sources = {0};
    struct source_queue queue = {0};
    struct attachments attachments = {0};
    size_t captured = 0;
    for (int i = 1; i <= 10400; i++) {
        char name[32];
        snprintf(name, sizeof name, "Cell In[%d]", i);
        source_queue_add_text(&queue, name, "pass\n");
        if (i % 8)
            continue;
        sources_capture(&sources, &queue, fixture->sampler.discovery.programs.items[0],
                        &fixture->clock.clock, SOURCE_WHOLE, &attachments);
        captured += attachments.sources.count;
        attachments_clear(&attachments);
    }
    assert_int_equal(captured, 10400);
    source_queue_fini(&queue);
    assert_in_range(sources.files.count, 1, 256);
    sources_fini(&sources);
}

TEST(names_of_waits_that_are_used_up_come_back_after_an_hour)
{
    (void)state;
    struct wait_names names = {0};
    struct buffer text = {0};
    wait_names_renew_if_due(&names, 0);
    for (int i = 0; i < 256; i++)
        intern_add(&names.texts, &i, sizeof i);
    int fd = open("/dev/null", O_RDONLY);
    struct thread_wait wait = {.object = WAITS_ON_A_DESCRIPTOR, .arguments = {fd}};
    for (int minutes = 30; minutes <= 60; minutes += 30) {
        wait_names_renew_if_due(&names, minutes * MINUTE);
        wait_names_find(&names, NULL, NULL, getpid(), wait, &text);
        assert_string_equal(buffer_text(&text), minutes < 60 ? "device" : "device /dev/null");
    }
    close(fd);
    buffer_fini(&text);
    wait_names_fini(&names);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(each_period_has_one_tick_and_no_time_is_lost_between_segments),
        WITH_FIXTURE(work_with_the_period_of_the_tick_gets_its_share),
        WITH_FIXTURE(short_stalls_count_as_late_ticks_and_a_long_one_as_a_gap),
        WITH_FIXTURE(a_flush_or_a_stop_after_a_stall_delivers_up_to_the_present),
        WITH_FIXTURE(the_budget_lowers_the_rate_and_gives_it_back),
        WITH_FIXTURE(one_costly_moment_does_not_lower_the_rate),
        WITH_FIXTURE(a_costly_start_does_not_lower_the_rate),
        WITH_FIXTURE(a_target_that_is_slow_to_read_leaves_another_its_ticks),
        WITH_FIXTURE(a_costly_target_pays_with_its_own_rate),
        WITH_FIXTURE(threads_are_read_though_listing_them_takes_the_whole_allowance),
        WITH_FIXTURE(a_target_does_not_pay_for_the_agents_waits_for_a_cpu),
        WITH_FIXTURE(a_target_that_blocks_its_reader_gets_at_most_half_of_the_time),
        WITH_FIXTURE(a_new_program_under_the_same_pid_is_not_sampled_as_the_old),
        WITH_FIXTURE(segments_are_as_long_as_the_plan_says),
        WITH_FIXTURE(a_step_of_real_time_ends_the_segment),
        WITH_FIXTURE(source_that_is_in_use_and_notices_are_sent_again_each_day),
        WITH_FIXTURE(a_process_that_is_sent_code_without_end_has_all_of_it_captured),
        cmocka_unit_test(names_of_waits_that_are_used_up_come_back_after_an_hour),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
