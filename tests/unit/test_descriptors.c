#include "unit.h"

#include "os/descriptors.h"

#define REST " 00000000:00000000 00:00000000 00000000     0        0 "

static const char table[] =
    "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout "
    "inode\n"
    "   0: 00000000:1F90 00000000:0000 0A" REST "11 1\n"
    "   1: 0200000A:9C40 0300000A:1538 01" REST "12 1\n"
    "   2: cut short\n"
    "  sl  local_address remote_address st\n"
    "   0: 0000000000000000FFFF00000200000A:1F90 0000000000000000FFFF00000400000A:C350 01" REST
    "13 1\n"
    "   1: 000000FD000000000000000002000000:9C41 000000FD000000000000000005000000:01BB 01" REST
    "14 1\n";

TEST(a_socket_is_named_by_its_peer)
{
    const char *const expected[] = {" listening on 0.0.0.0:8080", " to 10.0.0.3:5432",
                                    " from 10.0.0.4", " to [fd00::5]:443", ""};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        struct buffer text = {0};
        socket_append_peer(table, 11 + i, &text);
        assert_string_equal(buffer_text(&text), expected[i]);
        buffer_fini(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_socket_is_named_by_its_peer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
