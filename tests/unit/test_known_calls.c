#include "unit.h"

#include "cpython/stack/known_calls.h"

TEST(a_stray_proof_does_not_vouch_for_a_coroutines_call)
{
    struct code_cache codes = {0};
    struct code usual = {.fingerprint = 1, .is_coroutine = true}, stray = usual, leaf = usual;
    stray.fingerprint = 2;
    leaf.fingerprint = 3;
    struct raw_frame callers[] = {{.code = &usual, .unit = UNKNOWN_UNIT},
                                  {.code = &stray, .unit = UNKNOWN_UNIT}};
    struct raw_frame callee = {.code = &leaf};
    int32_t site;

    known_calls_add(&codes, &callers[1], &callee);
    for (int i = 0; i < 20; i++)
        known_calls_add(&codes, &callers[0], &callee);
    assert_true(known_calls_find(&codes, &callers[0], &callee, &site));
    assert_false(known_calls_find(&codes, &callers[1], &callee, &site));

    for (int i = 0; i < 5; i++)
        known_calls_add(&codes, &callers[1], &callee);
    assert_true(known_calls_find(&codes, &callers[1], &callee, &site));
    map_fini(&codes.calls);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stray_proof_does_not_vouch_for_a_coroutines_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
