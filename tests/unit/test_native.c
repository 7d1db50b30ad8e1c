#include "unit.h"

#include "native/demangle.h"

#include <stdio.h>
#include <string.h>

static void assert_name(const char *symbol, const char *expected)
{
    char copy[MAX_SYMBOL_SIZE];
    struct buffer name = {0};
    snprintf(copy, sizeof copy, "%s", symbol);
    demangle(copy, &name);
    assert_string_equal(buffer_text(&name), expected);
    buffer_fini(&name);
}

TEST(names_lose_their_parameters_and_the_compilers_marks)
{
    assert_name("deflate_slow.constprop.0.cold", "deflate_slow");
    assert_name("memcpy@@GLIBC_2.14", "memcpy");
    assert_name("_ZNK2at6Tensor6matmulERKS0_.cold", "at::Tensor::matmul");
    assert_name("_ZN12_GLOBAL__N_14TaskclEPFviE", "(anonymous namespace)::Task::operator()");
    assert_name("_ZN6polars4sort17h0123456789abcdefE", "polars::sort");
    assert_name("_Znot mangled\x1b", "_Znot mangled?");
    assert_name("@", "");
}

TEST(a_symbol_that_expands_without_end_is_cut)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    struct buffer symbol = {0}, name = {0};
    buffer_append_text(&symbol, "_Z1f1AIiiE");
    for (int i = 0; i < 35; i++) // each type is twice the one before
        buffer_format(&symbol, "S_IS%c_S%c_E", digits[i], digits[i]);
    demangle((char *)symbol.bytes, &name);
    assert_in_range(name.size, 1, 256);
    assert_memory_equal(name.bytes, "f", 1);
    buffer_fini(&symbol);
    buffer_fini(&name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_lose_their_parameters_and_the_compilers_marks),
        cmocka_unit_test(a_symbol_that_expands_without_end_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
