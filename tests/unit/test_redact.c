#include "unit.h"

#include "common/redact.h"
#include "frameworks/command_line.h"
#include "source/literals.h"

#include <string.h>

static void assert_kept(struct buffer *kept, const char *expected)
{
    assert_string_equal(buffer_text(kept), expected);
    buffer_fini(kept);
}

// Bars stand for the ends of arguments.
static void assert_command(const char *given, const char *expected)
{
    struct buffer arguments = {0}, command = {0};
    for (const char *at = given; *at; at++)
        buffer_append(&arguments, *at == '|' ? "" : at, 1);
    buffer_append(&arguments, "", 1);
    command_line_redact(&arguments, buffer_text(&arguments), &command);
    assert_kept(&command, expected);
    buffer_fini(&arguments);
}

static void assert_name(const char *given, const char *expected)
{
    struct buffer kept = {0};
    redact_name(given, &kept);
    assert_kept(&kept, expected ? expected : given);
}

static void assert_source(const char *given, const char *expected)
{
    struct buffer kept = {0};
    literals_mask(given, &kept);
    assert_kept(&kept, expected ? expected : given);
}

TEST(a_command_keeps_names_and_plainly_harmless_values)
{
    assert_command("job|--rate|3|--lr=1e-4|--memory|4GiB|--fast=true|/data/a|b.yaml|10.0.0.1:80",
                   "job --rate 3 --lr=1e-4 --memory 4GiB --fast=true /data/a b.yaml 10.0.0.1:80");
    assert_command("job|--max_tokens|5|--no-auth|--rate|3|s3://data/a|seed=1",
                   "job --max_tokens 5 --no-auth --rate 3 s3://data/a seed=1");
}

TEST(a_command_loses_every_other_value)
{
    assert_command("job|-p|1234|-pswordfish|-u|bob:x|bob:x@host|swordfish",
                   "job -p *** -p*** -u *** *** ***");
    assert_command("job|--password|two words|--pin-key=1234|--name=swordfish",
                   "job --password *** --pin-key=*** --name=***");
    assert_command("job|-H|Cookie: id=1|{\"a\": \"b\"}|c3dvcmQ=", "job -H *** *** ***");
    assert_command("sh|-c|export HF_TOKEN=s && job", "sh -c ***");
    assert_command("job --token s extra", "job --token *** ***");
}

TEST(a_url_keeps_its_host_and_a_plain_path)
{
    assert_command("job|postgres://me:p/@ss@db:5432/x", "job postgres://***@db:5432/x");
    assert_command("job|https://host/x?a=1&X-Amz-Signature=s", "job https://host/x?***");
    assert_command("job|https://host/hooks/T0a1b2c3d4e5f6g7h8", "job https://host/***");
}

TEST(a_name_loses_what_looks_like_a_credential)
{
    assert_name("('read-postgres://me:p/@ss@db/x', 1)", "('read-postgres://***@db/x', 1)");
    assert_name("get https://host/x?a=1&X-Amz-Signature=s&b=2",
                "get https://host/x?a=1&X-Amz-Signature=***&b=2");
    assert_name("copy bob:x@host", "copy ***@host");
    assert_name("{\"token\": \"a \\\" b\", \"n\": 1}", "{\"token\": ***, \"n\": 1}");
    assert_name("Authorization: Bearer s", "Authorization: ***");
    assert_name("load ghp_16C7e42F292c6912E7710c838347Ae178B4a", "load ***");
}

TEST(a_name_that_only_resembles_a_secret_stays)
{
    assert_name("('sum-aggregate-9b2f0c6e1d7a4b3c8e5f6a7b8c9d0e1f', 0, 12)", NULL);
    assert_name("ray::MapWorker(MapBatches(ResNet50Encoder)->Write)", NULL);
    assert_name("tokenizer=bpe max_tokens=5 s3://data/a@b sk-learn", NULL);
}

TEST(source_keeps_its_code_and_its_harmless_literals)
{
    assert_source("pass  # for now", NULL);
    assert_source(
        "if __name__ == '__main__':\n    x = {'price': row[\"price\"]}  # the usual case\n", NULL);
    assert_source(
        "open('/data/a.csv', 'rb')\nraise E('there is no such file')\nf'{a:.2f} {b[0]}'\n", NULL);
}

TEST(source_loses_the_literals_that_could_be_credentials)
{
    assert_source("connect('bob', \"swordfish\")", "connect('bob', \"***\")");
    assert_source("password = (\n  'my pet fish')\nx = 'a b c'",
                  "password = (\n  '***')\nx = 'a b c'");
    assert_source("h = {'token': 'a b c'}", "h = {'token': '***'}");
    assert_source("u = f'pg://me:swordfish@{host}/{g(\"swordfish\")}'",
                  "u = f'pg://***@***{host}/{g(\"***\")}'");
    assert_source("x = 1  # the password is swordfish", "x = 1  # the password *** ***");
}

TEST(source_keeps_its_line_numbers)
{
    assert_source("k = b'''sword\r\nfish'''\rx = 'open\ny", "k = b'''***\n'''\nx = '***\ny");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_command_keeps_names_and_plainly_harmless_values),
        cmocka_unit_test(a_command_loses_every_other_value),
        cmocka_unit_test(a_url_keeps_its_host_and_a_plain_path),
        cmocka_unit_test(a_name_loses_what_looks_like_a_credential),
        cmocka_unit_test(a_name_that_only_resembles_a_secret_stays),
        cmocka_unit_test(source_keeps_its_code_and_its_harmless_literals),
        cmocka_unit_test(source_loses_the_literals_that_could_be_credentials),
        cmocka_unit_test(source_keeps_its_line_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
