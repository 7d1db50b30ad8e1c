#include "unit.h"

#include "findings/line_sums.h"

TEST(a_function_has_what_is_spread_over_its_lines)
{
    enum {
        MAKER = 1,
        MAKERS_LINE,
        KEEPER,
        KEEPERS_LINE
    };
    struct code_site list[] = {{.frame = MAKERS_LINE, .function = MAKER},
                               {.frame = KEEPERS_LINE, .function = KEEPER},
                               {.frame = KEEPER, .function = KEEPER}};
    struct code_sites sites = {.list = {list, COUNT_OF(list), COUNT_OF(list)}};
    const double amounts[] = {32, 30, 28};
    struct line_sums sums = {0};
    for (uint32_t site = 0; site < COUNT_OF(list); site++)
        line_sums_add(&sums, (struct line_part){site, .amount = amounts[site]});

    assert_int_equal(line_sums_top(&sums, &sites).site.frame, MAKERS_LINE);
    struct top_line top = line_sums_top_function(&sums, &sites);
    assert_int_equal(top.site.frame, KEEPER);
    assert_int_equal((int)top.amount, 58);
    line_sums_fini(&sums);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_function_has_what_is_spread_over_its_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
