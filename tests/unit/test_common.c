#include "unit.h"

#include "common/clock.h"
#include "common/intern.h"
#include "common/parse.h"
#include "common/text.h"

TEST(durations_read_as_people_type_them)
{
    const struct {
        const char *text;
        int64_t ns;
    } cases[] = {
        {"90", 90 * SECOND},    {"90s", 90 * SECOND},    {"5M", 5 * MINUTE},
        {"1h30m", 90 * MINUTE}, {"1h 30m", 90 * MINUTE}, {"250ms", 250 * MILLISECOND},
        {"1.5m", 90 * SECOND},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t ns;
        assert_true(parse_duration(cases[i].text, &ns));
        assert_int_equal(ns, cases[i].ns);
    }
}

TEST(what_is_no_duration_is_refused)
{
    const char *const cases[] = {"", "-5", "m", "5x", "nan", "1e9", "99999999999999999999h"};
    int64_t ns;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_false(parse_duration(cases[i], &ns));
}

TEST(sizes_are_read_as_people_write_them)
{
    const struct {
        const char *text;
        int64_t bytes; // 0 if it is refused
    } cases[] = {
        {"500MB", 500000000},
        {"20 gb", 20000000000},
        {"1.5GiB", 3LL << 29},
        {"2T", 2000000000000},
        {"64Mi", 64 << 20},
        {"20", 0},
        {"GB", 0},
        {"-1GB", 0},
        {"5 GBs", 0},
        {"9999999TB", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t bytes;
        assert_int_equal(parse_size(cases[i].text, &bytes) ? bytes : 0, cases[i].bytes);
    }
}

TEST(a_map_agrees_with_an_array_through_puts_and_removes)
{
    uint64_t expected[200] = {0}, random = 1;
    struct map map = {0};
    for (int step = 0; step < 20000; step++) {
        random = hash_mix(random, 1);
        size_t key = random % COUNT_OF(expected);
        expected[key] = random >> 32 & 1 ? random | 1 : 0;
        if (expected[key])
            map_put(&map, key, expected[key]);
        else
            map_remove(&map, key);
        size_t other = (random >> 40) % COUNT_OF(expected);
        assert_int_equal(map_get(&map, other), expected[other]);
    }
    map_fini(&map);
}

TEST(pairs_of_small_numbers_have_different_hashes)
{
    struct map seen = {0};
    for (uint64_t node = 0; node < 300; node++) {
        for (uint64_t pid = 0; pid < 300; pid++) {
            assert_int_equal(map_get(&seen, hash_mix(node, pid)), 0);
            map_put(&seen, hash_mix(node, pid), 1);
        }
    }
    map_fini(&seen);
}

TEST(interned_keys_are_numbered_by_first_appearance)
{
    struct intern intern = {0};
    assert_int_equal(intern_add_text(&intern, "first"), 0);
    assert_int_equal(intern_add_text(&intern, ""), 1);
    assert_int_equal(intern_add_text(&intern, "first"), 0);
    assert_string_equal(intern_key(&intern, 0), "first");
    intern_fini(&intern);
}

TEST(invalid_utf8_and_terminal_controls_are_made_harmless)
{
    char overlong[] = "a\xc0\x80z", surrogate[] = "\xed\xb2\x80", cut[] = "é\xe2\x82";
    char escape[] = "\x1b[2J☃\n";
    text_make_valid(overlong);
    text_make_valid(surrogate);
    text_make_valid(cut);
    text_make_printable(escape);
    assert_string_equal(overlong, "a??z");
    assert_string_equal(surrogate, "???");
    assert_string_equal(cut, "é??");
    assert_string_equal(escape, "?[2J☃?");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_read_as_people_type_them),
        cmocka_unit_test(what_is_no_duration_is_refused),
        cmocka_unit_test(sizes_are_read_as_people_write_them),
        cmocka_unit_test(a_map_agrees_with_an_array_through_puts_and_removes),
        cmocka_unit_test(pairs_of_small_numbers_have_different_hashes),
        cmocka_unit_test(interned_keys_are_numbered_by_first_appearance),
        cmocka_unit_test(invalid_utf8_and_terminal_controls_are_made_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
