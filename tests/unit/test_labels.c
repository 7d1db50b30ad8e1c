#include "unit.h"

#include "model/labels.h"

#include <string.h>

TEST(a_label_replaces_its_namesake_and_cannot_forge_another)
{
    struct labels labels = {0};
    struct label found;
    assert_true(labels_set(&labels, "rank", "1"));
    assert_true(labels_set(&labels, "note", "a\x1frank=2"));
    assert_true(labels_set(&labels, "rank", "3"));
    assert_string_equal(labels.text, "rank=3\x1fnote=a rank=2\x1f");
    assert_false(labels_find(labels.text, "ran", &found));
}

TEST(a_label_that_does_not_fit_changes_nothing)
{
    struct labels labels = {0};
    char value[sizeof labels.text] = "";
    assert_true(labels_set(&labels, "rank", "1"));
    assert_false(labels_set(&labels, "rank", memset(value, 'x', sizeof value - 1)));
    assert_string_equal(labels.text, "rank=1\x1f");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_label_replaces_its_namesake_and_cannot_forge_another),
        cmocka_unit_test(a_label_that_does_not_fit_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
