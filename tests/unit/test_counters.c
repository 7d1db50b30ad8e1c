#include "unit.h"

#include "common/clock.h"
#include "counters/cgroup.h"
#include "counters/growth.h"
#include "counters/growth_watch.h"

#include <unistd.h>

#define MB ((int64_t)MIB)

static int page_bytes = 4096;

// In the place of the C library's, so that every machine tests every size.
int getpagesize(void)
{
    return page_bytes;
}

TEST(huge_pages_go_to_the_native_thread_and_not_to_the_one_with_most_faults)
{
    struct suspect suspects[] = {
        {.faults = 1024, .has_run = true},
        {.faults = 10, .has_run = true, .is_native = true},
        {.faults = 1, .has_run = true},
        {0},
    };
    assert_int_equal(growth_share(24 * MB, suspects, COUNT_OF(suspects)), 0);
    assert_int_equal(suspects[0].attribute_bytes, 4 * MB);
    assert_in_range(suspects[1].attribute_bytes, 19 * MB, 20 * MB);
    assert_in_range(suspects[2].attribute_bytes, 0, 4096);
    assert_int_equal(suspects[3].attribute_bytes, 0);
}

TEST(a_large_page_is_no_huge_one)
{
    for (page_bytes = 65536; page_bytes > 4096; page_bytes /= 4) {
        int64_t huge_bytes = page_bytes == 65536 ? 512 * MB : 32 * MB;
        int64_t plain_bytes = 1000 * (int64_t)page_bytes;
        struct suspect suspects[] = {{.faults = 1000}, {.faults = 2, .is_native = true}};
        assert_int_equal(growth_share(plain_bytes + 2 * huge_bytes, suspects, 2), 0);
        assert_int_equal(suspects[0].attribute_bytes, plain_bytes);
        // The faults are counted a moment before the memory.
        assert_false(growth_is_of_huge_pages(plain_bytes, 990));
        assert_true(growth_is_of_huge_pages(2 * huge_bytes, 2));
    }
}

TEST(growth_with_no_faults_is_nobodys)
{
    struct suspect suspect = {.has_run = true};
    assert_int_equal(growth_share(8 * MB, &suspect, 1), 8 * MB);
    assert_int_equal(suspect.attribute_bytes, 0);
}

TEST(only_a_thread_that_ran_frees_and_only_what_it_holds)
{
    struct suspect suspects[] = {{.has_run = true, .held_bytes = 10 * MB}, {.held_bytes = 90 * MB}};
    growth_share(-50 * MB, suspects, COUNT_OF(suspects));
    assert_int_equal(suspects[0].attribute_bytes, -10 * MB);
    assert_int_equal(suspects[1].attribute_bytes, 0);
}

static void assert_folder(const char *membership, const char *mounts, const char *expected)
{
    struct cgroup cgroup;
    cgroup_init_from(&cgroup, 1, "memory", membership, (struct mount_view){"", mounts});
    assert_string_equal(cgroup.folder ? cgroup.folder : "none", expected);
    cgroup_fini(&cgroup);
}

#define V1 "31 25 0:27 / /cg/memory rw shared:9 - cgroup cgroup rw,memory\n"
#define V2 "26 25 0:23 / /cg/unified rw - cgroup2 cgroup2 rw,nsdelegate\n"
#define CONTAINED "31 25 0:27 /docker/ab /cg ro - cgroup cgroup rw,cpu,memory\n"

TEST(the_memory_cgroup_is_found_however_it_is_mounted)
{
    assert_folder("0::/a/b\n", V2, "/cg/unified/a/b");
    assert_folder("5:cpu:/x\n4:memory:/a\n0::/y\n", V2 V1, "/cg/memory/a");
    assert_folder("4:cpu,memory:/docker/ab/job\n", CONTAINED, "/cg/job");
    assert_folder("4:cpu,memory:/docker/abc\n", CONTAINED, "none");
    assert_folder("0::/../other\n", V2, "none");
    assert_folder("0::/../other/job\n", "26 25 0:23 /../other /cg ro - cgroup2 none rw\n",
                  "/cg/job");
    assert_folder("0::/../../a\n", "26 25 0:23 /../.. /cg ro - cgroup2 none rw\n", "/cg/a");
}

// In ten minutes of a process whose size follows the function.
static int count_censuses(int64_t (*mib_at)(int64_t tick), int64_t limit_mib)
{
    struct growth_watch watch = {0};
    int count = 0;
    for (int64_t tick = 1; tick <= 6000; tick++) {
        int64_t now_ns = tick * 100 * MILLISECOND;
        struct rss rss = {.private_kib = mib_at(tick) * 1024, .limit_kib = limit_mib * 1024};
        growth_watch_note(&watch, now_ns, rss, false);
        if (growth_watch_urgency(&watch, now_ns) > 0) {
            growth_watch_count(&watch, now_ns);
            count++;
        }
    }
    return count;
}

static int64_t leaking(int64_t tick)
{
    return 100 + tick;
}

static int64_t churning(int64_t tick)
{
    return tick % 3 ? 100 : 800;
}

TEST(a_leak_gets_a_few_censuses_and_churn_gets_one_only_near_the_limit)
{
    assert_in_range(count_censuses(leaking, 0), 5, 20);
    assert_int_equal(count_censuses(churning, 0), 0);
    assert_int_equal(count_censuses(churning, 1000), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(huge_pages_go_to_the_native_thread_and_not_to_the_one_with_most_faults),
        cmocka_unit_test(a_large_page_is_no_huge_one),
        cmocka_unit_test(growth_with_no_faults_is_nobodys),
        cmocka_unit_test(only_a_thread_that_ran_frees_and_only_what_it_holds),
        cmocka_unit_test(the_memory_cgroup_is_found_however_it_is_mounted),
        cmocka_unit_test(a_leak_gets_a_few_censuses_and_churn_gets_one_only_near_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
