#include "unit.h"

#include "uplink/spool.h"

static struct arena arena;

static void add(struct spool *spool, bool starts_segment, size_t limit)
{
    static uint8_t bytes[KIB];
    Wire__Tally tally = WIRE__TALLY__INIT;
    Wire__Delivery delivery = WIRE__DELIVERY__INIT;
    delivery.tally = &tally;
    delivery.batch = (ProtobufCBinaryData){sizeof bytes, bytes};
    spool_add(spool, &delivery, starts_segment, limit);
}

TEST(a_batch_is_kept_and_sent_again_until_it_is_acknowledged)
{
    struct spool spool = {0};
    for (int i = 0; i < 3; i++)
        add(&spool, i == 0, MIB);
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
    struct spool spool = {0};
    for (int i = 0; i < 7; i++)
        add(&spool, i % 3 == 0, 6 * KIB);
    const Wire__Delivery *next = spool_next(&spool, 1, &arena);
    assert_int_equal(spool.dropped, 3);
    assert_int_equal(next->sequence, 4);
    assert_int_equal(next->segment, 4);
    assert_int_equal(next->oldest, 4);
    spool_clear(&spool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_is_kept_and_sent_again_until_it_is_acknowledged),
        cmocka_unit_test(past_the_limit_whole_segments_go_oldest_first),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_fini(&arena);
    return failures;
}
