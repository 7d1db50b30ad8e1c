#include "unit.h"

#include "frameworks/torch_optimizer.h"

#include <unistd.h>

#define LIVE_TYPE 0x1234

// Reads a tensor's version as each of `numbers`, of which the last is found in freed memory.
static int64_t count_until_freed(const uint64_t *numbers, size_t reads)
{
    uint64_t version[3];
    struct torch_optimizer optimizer = {.version = (uintptr_t)version, .version_type = LIVE_TYPE};
    struct process_memory process;
    assert_true(process_memory_open(&process, getpid(), (uintptr_t)&optimizer));
    int64_t count = 0;
    for (size_t i = 0; i < reads; i++) {
        bool is_live = i + 1 < reads;
        version[0] = is_live ? LIVE_TYPE : 0;
        version[2] = numbers[i];
        assert_int_equal(
            torch_optimizer_count(&optimizer, &(struct python){.memory = &process.memory}, &count),
            is_live);
    }
    process_memory_close(&process);
    return count;
}

TEST(the_last_steps_are_read_from_a_version_that_has_just_been_freed)
{
    assert_int_equal(count_until_freed((uint64_t[]){40, 80, 95}, 3), 95);
    assert_int_equal(count_until_freed((uint64_t[]){7, 7, 8}, 3), 8);
}

TEST(what_takes_the_place_of_a_version_is_not_counted)
{
    assert_int_equal(count_until_freed((uint64_t[]){1, 25, 0x60}, 3), 25);
    assert_int_equal(count_until_freed((uint64_t[]){40, 80, 5001}, 3), 80);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_steps_are_read_from_a_version_that_has_just_been_freed),
        cmocka_unit_test(what_takes_the_place_of_a_version_is_not_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
