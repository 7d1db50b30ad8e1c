#include "unit.h"

#include "facts/stack_class.h"

#include <string.h>

#define LIB "/usr/lib/python3.12/"
#define SITE "/venv/lib/python3.12/site-packages/"

struct reading_of_stack {
    char own[256]; // its file
    enum activity activity;
    size_t plain_depth;
};

static const char *name_function(const char *file)
{
    return !*file ? "<module>" : strstr(file, "importlib") ? "_find_and_load" : "get";
}

// A program's text is given as "". The files end with null.
static struct reading_of_stack read_stack(const char *const *files)
{
    struct dictionary dictionary;
    struct stack_classes classes = {&dictionary, .rules = rulebook_of_frameworks()};
    uint32_t stack = EMPTY_STACK, frames[MAX_STACK_DEPTH];
    dictionary_init(&dictionary);
    for (; *files; files++) {
        struct frame frame = {dictionary_add_string(&dictionary, name_function(*files)),
                              dictionary_add_string(&dictionary, **files ? *files : "<string>"), 1};
        stack = dictionary_add_stack(
            &dictionary, (struct stack){stack, dictionary_add_frame(&dictionary, frame)});
    }
    struct stack_class class = stack_classes_find(&classes, stack);
    struct reading_of_stack found = {"", class.activity,
                                     dictionary_unwind(&dictionary, class.plain, frames)};
    if (class.own)
        snprintf(found.own, sizeof found.own, "%s",
                 dictionary_string(
                     &dictionary,
                     dictionary_frame(&dictionary, dictionary_stack(&dictionary, class.own).frame)
                         .file));
    stack_classes_fini(&classes);
    dictionary_fini(&dictionary);
    return found;
}
#define READ(...) read_stack((const char *const[]){__VA_ARGS__, NULL})

static void the_users_innermost_frame_is_the_jobs_own(void **state)
{
    (void)state;
    assert_string_equal(READ(LIB "threading.py", "/job/a.py", SITE "pandas/core/apply.py",
                             "/job/b.py", LIB "re/__init__.py")
                            .own,
                        "/job/b.py");
    assert_string_equal(
        READ("/tmp/ray/session_1/runtime_resources/working_dir_files/x/ray/job.py").own,
        "/tmp/ray/session_1/runtime_resources/working_dir_files/x/ray/job.py");
    assert_string_equal(READ("/job/bin/train.py", SITE "torch/nn/module.py").own,
                        "/job/bin/train.py");
    assert_string_equal(READ("/job/a.py", SITE "scipy/a.py", "<__array_function__ internals>").own,
                        "/job/a.py");
    assert_string_equal(READ("/job/a.py", "/opt/spark/python/lib/pyspark.zip/pyspark/util.py").own,
                        "/job/a.py");
    assert_string_equal(READ(LIB "threading.py", "/job/shipped.zip/a.py").own,
                        "/job/shipped.zip/a.py");
    assert_string_equal(READ("frozen.py", "asyncio/events.py", "selectors.py").own, "frozen.py");
    assert_string_equal(READ("threading.py", "ray/job.py").own, "ray/job.py");
}

static void an_installed_job_is_the_first_package_that_is_entered(void **state)
{
    (void)state;
    assert_string_equal(READ("/venv/bin/train", SITE "click/core.py", SITE "mine/cli.py",
                             SITE "mine/model.py", SITE "numpy/linalg.py")
                            .own,
                        SITE "mine/model.py");
}

static void a_frameworks_housekeeping_is_nobodys(void **state)
{
    (void)state;
    assert_string_equal(READ("<string>", LIB "multiprocessing/spawn.py",
                             SITE "distributed/system_monitor.py", SITE "psutil/_pslinux.py")
                            .own,
                        "");
    assert_string_equal(READ(SITE "ray/_private/serialization.py", SITE "pandas/core/frame.py").own,
                        "");
}

static void a_program_on_the_command_line_is_the_users(void **state)
{
    (void)state;
    assert_string_equal(READ("<string>", "<string>", LIB "json/encoder.py").own, "<string>");
    assert_string_equal(READ("/job/a.py", "<string>").own, "/job/a.py"); // a dataclass's method
    assert_string_equal(READ(LIB "concurrent/futures/thread.py", "", "<string>").own, "<string>");
    assert_string_equal(READ(LIB "concurrent/futures/thread.py", "<string>").own, "");
}

static void the_plain_part_ends_where_the_plumbing_begins(void **state)
{
    (void)state;
    assert_int_equal(
        READ(LIB "threading.py", "/job/a.py", SITE "numpy/a.py", SITE "ray/actor.py", LIB "copy.py")
            .plain_depth,
        3);
}

static void an_import_outweighs_unpickling_until_the_users_code_runs(void **state)
{
    (void)state;
    assert_int_equal(READ(LIB "pickle.py", "/job/a.py").activity, ACTIVITY_SERIALIZING);
    assert_int_equal(
        READ(LIB "pickle.py", "<frozen importlib._bootstrap>", SITE "torch/a.py").activity,
        ACTIVITY_IMPORTING);
    assert_int_equal(READ("<frozen importlib._bootstrap>", "/job/a.py").activity, ACTIVITY_OTHER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_users_innermost_frame_is_the_jobs_own),
        cmocka_unit_test(an_installed_job_is_the_first_package_that_is_entered),
        cmocka_unit_test(a_frameworks_housekeeping_is_nobodys),
        cmocka_unit_test(a_program_on_the_command_line_is_the_users),
        cmocka_unit_test(the_plain_part_ends_where_the_plumbing_begins),
        cmocka_unit_test(an_import_outweighs_unpickling_until_the_users_code_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
