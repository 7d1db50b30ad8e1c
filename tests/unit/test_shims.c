#include "unit.h"

#include "cpython/attempt.h"

#include <unistd.h>

// Where a target's shims lie changes from run to run, so these are made up, to try every pair.
static struct fake_shim {
    uint64_t previous, owner;
} shims[40];

static const struct python python = {.layout = {
                                         .frame_size = sizeof(struct fake_shim),
                                         .frame_previous = offsetof(struct fake_shim, previous),
                                         .frame_owner = offsetof(struct fake_shim, owner),
                                         .owner_first_shim = 0,
                                     }};

static void assert_both_are_kept(struct stack_reader *reader, const remote_address pair[2])
{
    struct code_cache codes = {.python = &python};
    struct stack_habits habits = {0};
    struct walk walk = {.reader = reader,
                        .snapshot = &reader->snapshot,
                        .codes = &codes,
                        .layout = &python.layout,
                        .habits = &habits};
    struct raw_frame root = {0};
    struct attempt attempt = {
        .walk = &walk, .goal = &(raw_frames){.items = &root, .count = 1}, .is_root_chunk = true};
    for (size_t i = 0; i < 2; i++) {
        remote_address address = root.previous = pair[i];
        assert_false(attempt_is_over_plain_shim(&attempt, 0));
        assert_true(attempt_follow(&attempt, &address, NULL));
    }
    for (size_t i = 0; i < 2; i++) {
        root.previous = pair[i];
        assert_true(attempt_is_over_plain_shim(&attempt, 0));
    }
}

TEST(two_shims_are_remembered_wherever_they_lie)
{
    assert_true(COUNT_OF(shims) > COUNT_OF((struct stack_habits){0}.shims)); // so some hash alike
    struct process_memory own;
    assert_true(process_memory_open(&own, getpid(), (uintptr_t)shims));
    struct stack_reader reader;
    stack_reader_init(&reader);
    for (size_t i = 0; i < COUNT_OF(shims); i++)
        for (size_t j = 0; j < i; j++) {
            snapshot_begin(&reader.snapshot, &own.memory);
            assert_both_are_kept(&reader,
                                 (remote_address[]){(uintptr_t)&shims[i], (uintptr_t)&shims[j]});
        }
    stack_reader_fini(&reader);
    process_memory_close(&own);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_shims_are_remembered_wherever_they_lie),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
