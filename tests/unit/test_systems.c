// What stands in for a newer kernel, and what is refused on a build that cannot be had.
#include "unit.h"

#include "common/buffer.h"
#include "heap/census.h"
#include "os/kernel.h"
#include "os/rooted_path.h"
#include "scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// Closes it. 0 unless it is a regular file.
static ino_t inode_of(int fd)
{
    struct stat status;
    bool is_file = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    if (fd >= 0)
        close(fd);
    return is_file ? status.st_ino : 0;
}

static int make_tree(const struct scratch *scratch)
{
    int outside = open(scratch->path, O_PATH);
    assert_int_equal(mkdirat(outside, "d", 0700), 0);
    int root = openat(outside, "d", O_PATH);
    assert_int_equal(mkdirat(root, "d", 0700) | mkdirat(root, "d/d", 0700), 0);
    static const char *const files[] = {"../f", "f", "d/f", "d/d/f"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_int_equal(mknodat(root, files[i], S_IFREG | 0600, 0), 0);
    static const char *const links[][2] = {{"l", "d/d"}, {"d/l", "/d/f"}, {"d/d/l", "../../../"},
                                           {"m", "m"},   {"d/m", "/l/l"}, {"d/d/m", "../../../f"}};
    for (size_t i = 0; i < COUNT_OF(links); i++)
        assert_int_equal(symlinkat(links[i][1], root, links[i][0]), 0);
    close(outside);
    return root;
}

TEST(every_short_path_leads_where_openat2_says)
{
    static const char *const names[] = {"", ".", "..", "d", "f", "l", "m"};
    struct open_how how = {O_PATH, .resolve = RESOLVE_IN_ROOT};
    if (syscall(SYS_openat2, -1, "", &how, sizeof how) < 0 && errno == ENOSYS)
        skip();
    struct scratch scratch = scratch_create();
    int root = make_tree(&scratch), found = 0;
    struct buffer path = {0};
    for (size_t number = 1; number < 2401; number++) { // up to four names
        buffer_truncate(&path, 0);
        for (size_t rest = number; rest; rest /= COUNT_OF(names))
            buffer_format(&path, "%s%s", names[rest % COUNT_OF(names)],
                          rest >= COUNT_OF(names) ? "/" : "");
        int fd; // The kernel gives up on ".." whenever anything on the machine is renamed.
        while ((fd = (int)syscall(SYS_openat2, root, buffer_text(&path), &how, sizeof how)) < 0 &&
               errno == EAGAIN) {
        }
        ino_t expected = inode_of(fd);
        if (inode_of(rooted_path_open(root, buffer_text(&path))) != expected)
            fail_msg("%s", buffer_text(&path));
        found += expected != 0;
    }
    assert_true(found > 100);
    buffer_fini(&path);
    assert_int_equal(fcntl(root + 1, F_GETFD), -1); // no descriptor was left open
    close(root);
    scratch_remove(&scratch);
}

TEST(a_path_that_is_too_long_leads_nowhere)
{
    struct scratch scratch = scratch_create();
    int root = make_tree(&scratch);
    char slashes[PATH_MAX] = "";
    memset(slashes, '/', sizeof slashes - 2);
    assert_int_equal(symlinkat(slashes, root, "long"), 0);
    assert_int_equal(rooted_path_open(root, "long/d/f"), -1);
    slashes[sizeof slashes - 2] = 'f';
    assert_int_equal(inode_of(rooted_path_open(root, slashes)),
                     inode_of(openat(root, "f", O_PATH)));
    close(root);
    scratch_remove(&scratch);
}

TEST(a_notice_has_room_for_all_that_a_kernel_can_lack)
{
    size_t length = strlen("runs Linux 10.100.1000, and so goes without ");
    for (size_t i = 0; i < KERNEL_FEATURE_COUNT; i++)
        if (!kernel_features[i].is_often_lacking)
            length += strlen(kernel_features[i].loss) + strlen(" (no ), ") +
                      strlen(kernel_features[i].name);
    assert_true(length <= 500); // which is what a recording keeps
}

TEST(a_free_threaded_debug_build_has_no_census)
{
    struct python python = {.layout.is_free_threaded = true, .is_debug = true};
    struct error error;
    assert_false(census_take(getpid(), &python, (struct census_settings){0}, NULL, NULL, &error));
    assert_non_null(strstr(error.text, "debug build"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_short_path_leads_where_openat2_says),
        cmocka_unit_test(a_path_that_is_too_long_leads_nowhere),
        cmocka_unit_test(a_notice_has_room_for_all_that_a_kernel_can_lack),
        cmocka_unit_test(a_free_threaded_debug_build_has_no_census),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
