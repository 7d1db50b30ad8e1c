#include "unit.h"

#include "cpython/stack/known_calls.h"

static void expect_a_stray_proof_to_lapse(bool are_callers_coroutines)
{
    struct code_cache codes = {0};
    struct code usual = {.fingerprint = 1, .is_coroutine = are_callers_coroutines}, stray = usual;
    struct code leaf = {.fingerprint = 3, .is_coroutine = true};
    stray.fingerprint = 2;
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

TEST(a_stray_proof_does_not_vouch_for_a_coroutines_call)
{
    expect_a_stray_proof_to_lapse(true);
}

TEST(nor_for_a_plain_function_that_resumes_a_coroutine)
{
    expect_a_stray_proof_to_lapse(false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stray_proof_does_not_vouch_for_a_coroutines_call),
        cmocka_unit_test(nor_for_a_plain_function_that_resumes_a_coroutine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
