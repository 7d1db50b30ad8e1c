#include "unit.h"

#include "cpython/threads.h"

#include <unistd.h>

#define CROWD 1000

// A runtime in our own memory, with the fields that a list is made from.
struct state {
    struct state *previous, *next;
    uint64_t pthread, tid;
};

static struct state states[CROWD + 1];
static struct interpreter_in_memory {
    void *next, *gil;
    struct state *first;
} interpreter = {NULL, &interpreter, NULL}, *runtime = &interpreter;
static struct process_memory process;
static size_t calls;

static size_t gather(struct memory *memory, const struct region *regions, size_t count)
{
    (void)memory;
    calls++;
    return process.memory.gather(&process.memory, regions, count);
}

static void start_thread(struct state *state)
{
    *state = (struct state){NULL, interpreter.first, (uintptr_t)state, getpid()};
    if (interpreter.first)
        interpreter.first->previous = state;
    interpreter.first = state;
}

// Not the first or the last. Its links stay, as in memory that has just been freed.
static void end_thread(struct state *state)
{
    state->previous->next = state->next;
    state->next->previous = state->previous;
}

static void assert_listed(struct threads *threads, size_t max_calls)
{
    struct python python = {&(struct memory){gather},
                            {.runtime_gil = ABSENT,
                             .interpreter_gil = offsetof(struct interpreter_in_memory, gil),
                             .interpreter_threads = offsetof(struct interpreter_in_memory, first),
                             .thread_size = sizeof(struct state),
                             .thread_next = offsetof(struct state, next),
                             .thread_pthread = offsetof(struct state, pthread),
                             .thread_tid = offsetof(struct state, tid),
                             .thread_c_stack = ABSENT},
                            .runtime = (uintptr_t)&runtime};
    struct tids tids;
    tids_init(&tids, getpid());
    calls = 0;
    assert_true(threads_list(threads, &python, &tids) && !threads->is_partial);
    assert_in_range(calls, 1, max_calls);
    size_t count = 0;
    for (const struct state *state = interpreter.first; state; state = state->next)
        assert_int_equal(threads->states.items[count++].pthread, state->pthread);
    assert_int_equal(threads->states.count, count);
    tids_fini(&tids);
}

TEST(a_crowd_is_listed_again_in_a_few_calls_though_threads_have_come_and_gone)
{
    struct threads threads = {0};
    assert_true(process_memory_open(&process, getpid(), (uintptr_t)states));
    for (size_t i = 0; i < CROWD; i++)
        start_thread(&states[i]);
    assert_listed(&threads, 2 * (size_t)CROWD);

    start_thread(&states[CROWD]);
    for (size_t i = 100; i < 200; i++)
        end_thread(&states[i]);
    end_thread(&states[500]);
    end_thread(&states[700]);
    start_thread(&states[700]);
    assert_listed(&threads, CROWD / 20);
    threads_fini(&threads);
    process_memory_close(&process);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crowd_is_listed_again_in_a_few_calls_though_threads_have_come_and_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
