#include "unit.h"

#include "frameworks/redact.h"
#include "proto/labels.h"

#include <string.h>

// Bars stand for the ends of arguments.
static void assert_redacted(const char *given, const char *expected)
{
    struct buffer arguments = {0}, command = {0};
    for (const char *at = given; *at; at++)
        buffer_append(&arguments, *at == '|' ? "" : at, 1);
    buffer_append(&arguments, "", 1);
    redact_command(&arguments, &command);
    assert_string_equal(buffer_text(&command), expected);
    buffer_fini(&arguments);
    buffer_fini(&command);
}

TEST(the_value_of_a_secret_name_is_masked)
{
    assert_redacted("job|--password|two words|--rate|3", "job --password *** --rate 3");
    assert_redacted("job|--API-Key=a b&c|x", "job --API-Key=*** x");
    assert_redacted("job|with|db.passwd='s'|seed=1", "job with db.passwd=*** seed=1");
    assert_redacted("job|--redis_password=s|--authToken|s",
                    "job --redis_password=*** --authToken ***");
    assert_redacted("job|--no-auth|--rate|3", "job --no-auth --rate 3");
}

TEST(secrets_inside_scripts_and_json_are_masked)
{
    assert_redacted("sh|-c|export HF_TOKEN=s && job --secret s -v",
                    "sh -c export HF_TOKEN=*** && job --secret *** -v");
    assert_redacted("job|{\"token\": \"a \\\" b\", \"n\": 1}", "job {\"token\": ***, \"n\": 1}");
    assert_redacted("job|-H|Authorization: Bearer s", "job -H Authorization: ***");
    assert_redacted("job|ghp_16C7e42F292c6912E7710c838347Ae178B4a", "job ***");
}

TEST(credentials_in_urls_are_masked)
{
    assert_redacted("job|postgres://me:p/@ss@db:5432/x", "job postgres://***@db:5432/x");
    assert_redacted("job|https://token@host/a@b", "job https://***@host/a@b");
    assert_redacted("job|https://host/x?a=1&X-Amz-Signature=s&b=2",
                    "job https://host/x?a=1&X-Amz-Signature=***&b=2");
}

TEST(what_only_resembles_a_secret_stays)
{
    assert_redacted("job|--max_tokens|5|--tokenizer=bpe|s3://data/a@b|sk-learn",
                    "job --max_tokens 5 --tokenizer=bpe s3://data/a@b sk-learn");
}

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
        cmocka_unit_test(the_value_of_a_secret_name_is_masked),
        cmocka_unit_test(secrets_inside_scripts_and_json_are_masked),
        cmocka_unit_test(credentials_in_urls_are_masked),
        cmocka_unit_test(what_only_resembles_a_secret_stays),
        cmocka_unit_test(a_label_replaces_its_namesake_and_cannot_forge_another),
        cmocka_unit_test(a_label_that_does_not_fit_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
