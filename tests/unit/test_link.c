#include "unit.h"

#include "link/address.h"
#include "link/noise.h"

#include <string.h>

TEST(addresses_become_urls)
{
    const char *const cases[][2] = {
        {"head", "tcp://head:7763"},           {"head:1", "tcp://head:1"},
        {"LocalHost", "tcp://127.0.0.1:7763"}, {"[::1]:2", "tcp://[::1]:2"},
        {"::1", "tcp://[::1]:7763"},           {":3", "tcp://127.0.0.1:3"},
        {"TCP://head:4/", "tcp://head:4"},     {"ipc:///run/a:b", "ipc:///run/a:b"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address address;
        struct error error;
        assert_true(address_parse(cases[i][0], &address, &error));
        assert_string_equal(address_url(&address).text, cases[i][1]);
    }
}

TEST(what_is_no_address_is_refused)
{
    const char *const cases[] = {"", "head:", "head:70000", "[::1", "a b", "http://head", "head:x"};
    struct address address;
    struct error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_false(address_parse(cases[i], &address, &error));
}

static bool shake_hands(uint8_t their_key, struct noise_session *ours, struct noise_session *theirs)
{
    struct noise_handshake initiator, responder;
    uint8_t hello[NOISE_HANDSHAKE_SIZE], welcome[NOISE_HANDSHAKE_SIZE];
    noise_init(&initiator, "p", 1, (uint8_t[NOISE_KEY_SIZE]){1});
    noise_init(&responder, "p", 1, (uint8_t[NOISE_KEY_SIZE]){their_key});
    noise_greet(&initiator, hello);
    return noise_respond(&responder, hello, welcome, theirs) &&
           noise_conclude(&initiator, welcome, ours);
}

TEST(another_key_gets_no_session)
{
    struct noise_session ours, theirs;
    assert_false(shake_hands(2, &ours, &theirs));
}

TEST(a_message_opens_once_and_only_unchanged)
{
    struct noise_session ours, theirs;
    assert_true(shake_hands(1, &ours, &theirs));
    uint8_t sealed[4 + NOISE_TAG_SIZE] = "text", copy[sizeof sealed];
    noise_seal(&ours.sending, sealed, 4);

    memcpy(copy, sealed, sizeof copy);
    copy[0] ^= 1;
    assert_false(noise_open(&theirs.receiving, copy, sizeof copy));
    assert_false(noise_open(&ours.receiving, memcpy(copy, sealed, sizeof copy), sizeof copy));
    assert_true(noise_open(&theirs.receiving, memcpy(copy, sealed, sizeof copy), sizeof copy));
    assert_memory_equal(copy, "text", 4);
    assert_false(noise_open(&theirs.receiving, sealed, sizeof sealed));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_become_urls),
        cmocka_unit_test(what_is_no_address_is_refused),
        cmocka_unit_test(another_key_gets_no_session),
        cmocka_unit_test(a_message_opens_once_and_only_unchanged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
