#include "unit.h"

#include "frameworks/tasks.h"

#include <fcntl.h>
#include <unistd.h>

// A process that has ended has an empty title.
static struct found_task read_after_death(uint64_t last_execution)
{
    struct process_info info = {.role = WIRE__ROLE__RAY_WORKER};
    struct task_finder finder = {.info = &info,
                                 .title_fd = open("/dev/null", O_RDONLY | O_CLOEXEC)};
    struct raw_frame stack[2] = {0};
    struct found_task found = {.execution = last_execution};
    ray_read_task(&finder, &(raw_frames){stack, .count = 2},
                  (struct rule_match){&(struct job_rule){.reader = "title"}, &stack[1]}, &found);
    close(finder.title_fd);
    return found;
}

TEST(a_worker_that_dies_during_a_read_keeps_its_task)
{
    struct found_task found = read_after_death(7);
    assert_int_equal(found.task_source, TASK_SOURCE_RAY);
    assert_int_equal(found.execution, 7);
    assert_int_not_equal(read_after_death(0).task_source, TASK_SOURCE_RAY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_that_dies_during_a_read_keeps_its_task),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
