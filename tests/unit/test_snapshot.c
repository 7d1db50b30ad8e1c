#include "unit.h"

#include "cpython/snapshot.h"

#include <unistd.h>

static uint8_t original[PAGE_BYTES];

static void assert_copied_in_step(struct view copy, const uint8_t *bytes, size_t size)
{
    assert_int_equal(copy.size, size);
    assert_memory_equal(copy.bytes, bytes, size);
    assert_int_equal((uintptr_t)copy.bytes % 64, (uintptr_t)bytes % 64);
}

TEST(a_copy_lies_in_its_cache_line_as_its_original_does)
{
    for (size_t i = 0; i < sizeof original; i++)
        original[i] = (uint8_t)(i % 251);
    struct process_memory own;
    assert_true(process_memory_open(&own, getpid(), (uintptr_t)original));
    struct snapshot snapshot;
    snapshot_init(&snapshot, 32 * MIB);
    snapshot_begin(&snapshot, &own.memory);

    for (size_t i = 0; i < 100; i++)
        snapshot_add(&snapshot, (uintptr_t)&original[i * 7], i + 1);
    size_t too_large = snapshot_add(&snapshot, (uintptr_t)original, SIZE_MAX);
    snapshot_take(&snapshot);
    assert_copied_in_step(snapshot_read_now(&snapshot, (uintptr_t)&original[3], 9), &original[3],
                          9);
    for (size_t i = 0; i < 100; i++)
        assert_copied_in_step(snapshot_view(&snapshot, i), &original[i * 7], i + 1);
    assert_int_equal(snapshot_view(&snapshot, too_large).size, 0);

    snapshot_fini(&snapshot);
    process_memory_close(&own);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_lies_in_its_cache_line_as_its_original_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
