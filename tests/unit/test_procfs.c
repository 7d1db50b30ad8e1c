#include "unit.h"

#include "os/elf_image.h"
#include "os/maps.h"
#include "os/procfs.h"

#include <sys/prctl.h>
#include <unistd.h>

TEST(a_name_may_look_like_the_fields_after_it)
{
    struct process_stat stat;
    prctl(PR_SET_NAME, "a) Z 1 (b");
    assert_true(procfs_stat(getpid(), &stat));
    assert_string_equal(stat.name, "a) Z 1 (b");
    assert_int_equal(stat.state, 'R');
    assert_int_equal(stat.parent, getppid());
}

TEST(a_symbol_is_found_in_memory_where_the_linker_put_it)
{
    struct maps maps;
    struct process_memory memory;
    assert_true(maps_read(getpid(), &maps));
    assert_true(maps.files.items[0].is_program);
    assert_true(process_memory_open(&memory, getpid(), maps.files.items[0].start));
    remote_address found = 0;
    array_each(file, &maps.files) {
        struct elf_image image;
        if (strstr(file->path, "/libc.so") && elf_image_open(&memory.memory, file->start, &image)) {
            found = elf_image_find(&image, "getppid");
            assert_int_equal(elf_image_find(&image, "getppi"), 0);
        }
    }
    assert_int_equal(found, (uintptr_t)getppid);
    process_memory_close(&memory);
    maps_fini(&maps);
}

TEST(a_gather_stops_at_the_first_region_that_fails)
{
    struct process_memory memory;
    uint64_t source = 42, copies[3] = {0};
    assert_true(process_memory_open(&memory, getpid(), (uintptr_t)&source));
    const struct region regions[] = {{(uintptr_t)&source, 8, &copies[0]},
                                     {8, 8, &copies[1]},
                                     {(uintptr_t)&source, 8, &copies[2]}};
    assert_int_equal(memory.memory.gather(&memory.memory, regions, 3), 1);
    assert_int_equal(copies[0], 42);
    process_memory_close(&memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_may_look_like_the_fields_after_it),
        cmocka_unit_test(a_symbol_is_found_in_memory_where_the_linker_put_it),
        cmocka_unit_test(a_gather_stops_at_the_first_region_that_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
