#include "unit.h"

#include "uplink/spool.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static struct arena arena;

// Each byte of a batch is its sequence.
static void add(struct spool *spool, bool starts_segment)
{
    uint8_t bytes[KIB];
    memset(bytes, (int)spool->origin.sequence + 1, sizeof bytes);
    Wire__Delivery delivery = WIRE__DELIVERY__INIT;
    delivery.end_ns = 5;
    delivery.batch = (ProtobufCBinaryData){sizeof bytes, bytes};
    spool_add(spool, &delivery, starts_segment);
}

static int lowest_free_fd(void)
{
    int fd = dup(STDERR_FILENO);
    close(fd);
    return fd;
}

TEST(a_batch_is_kept_and_sent_again_until_it_is_acknowledged)
{
    struct spool spool = {.settings = {"/tmp", MIB}};
    for (int i = 0; i < 3; i++)
        add(&spool, i == 0);
    assert_int_equal(spool_next(&spool, 2, &arena)->sequence, 1);
    assert_int_equal(spool_next(&spool, 2, &arena)->sequence, 2);
    assert_null(spool_next(&spool, 2, &arena));
    spool_acknowledge(&spool, 1);
    spool_rewind(&spool);
    assert_int_equal(spool_next(&spool, 2, &arena)->sequence, 2);
    spool_acknowledge(&spool, 3);
    assert_int_equal(spool.count + spool.size, 0);
    assert_null(spool_next(&spool, 2, &arena));
}

TEST(past_the_limit_whole_segments_go_oldest_first)
{
    struct spool spool = {.settings = {"/tmp", 28 * KIB}};
    for (int i = 0; i < 25; i++)
        add(&spool, i % 3 == 0);
    const Wire__Delivery *next = spool_next(&spool, 1, &arena);
    assert_int_equal(spool.dropped, 3);
    assert_int_equal(next->sequence, 4);
    assert_int_equal(next->segment, 4);
    assert_int_equal(next->oldest, 4);
    assert_int_equal(next->earlier_ns, 3 * 5);
    spool_fini(&spool);
}

TEST(what_memory_cannot_hold_comes_back_from_disk_and_leaves_no_file_open)
{
    int free_fd = lowest_free_fd();
    struct spool spool = {.settings = {"/tmp", 100 * KIB}};
    for (int i = 0; i < 90; i++)
        add(&spool, i % 7 == 0);
    assert_in_range(spool.size_in_memory, KIB, 25 * KIB);
    assert_int_not_equal(lowest_free_fd(), free_fd);
    for (int sequence = 1; sequence <= 90; sequence++) {
        const Wire__Delivery *next = spool_next(&spool, 1, &arena);
        assert_int_equal(next->sequence, sequence);
        assert_int_equal(next->batch.data[KIB - 1], sequence);
        spool_acknowledge(&spool, sequence);
    }
    assert_int_equal(lowest_free_fd(), free_fd);
}

TEST(with_no_disk_memory_holds_the_newest)
{
    struct spool spool = {.settings = {"/proc", 100 * KIB}};
    for (int i = 0; i < 90; i++)
        add(&spool, i % 3 == 0);
    assert_int_equal(spool.disk_errno, ENOENT);
    assert_in_range(spool.size, 20 * KIB, 25 * KIB);
    assert_int_equal(spool_next(&spool, 1, &arena)->sequence, spool.dropped + 1);
    spool_fini(&spool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_is_kept_and_sent_again_until_it_is_acknowledged),
        cmocka_unit_test(past_the_limit_whole_segments_go_oldest_first),
        cmocka_unit_test(what_memory_cannot_hold_comes_back_from_disk_and_leaves_no_file_open),
        cmocka_unit_test(with_no_disk_memory_holds_the_newest),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_fini(&arena);
    return failures;
}
