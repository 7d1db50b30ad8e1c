// Takes censuses of a damaged snapshot of a parked Python process.
//
// usage: fuzz_heap PID SEED ROUNDS
#include "damage.h"

#include "common/clock.h"
#include "cpython/locate.h"
#include "heap/census.h"
#include "os/maps.h"

#include <stdio.h>

#define MAX_ROUND_NS (20 * SECOND)

// The bytes that have a holder, as a measure of how much could be read.
static uint64_t take_census(pid_t pid, const struct python *python, uint64_t memory_cap)
{
    atomic_bool is_cancelled = false;
    struct census_settings settings = {true, 100, memory_cap, &is_cancelled};
    struct arena arena = {0};
    Wire__Census *census;
    uint64_t bytes = 0;
    if (census_take(pid, python, settings, &arena, &census, &(struct error){0}))
        for (size_t i = 0; i < census->n_holders; i++)
            bytes += census->holders[i]->bytes;
    arena_fini(&arena);
    return bytes;
}

static bool fuzz(struct damaged_memory *memory, pid_t pid, const struct python *python, long rounds)
{
    uint64_t clean = take_census(pid, python, MIN_CENSUS_MEMORY);
    long changed = 0;
    int64_t longest_ns = 0;
    for (long round = 0; clean && round < rounds; round++) {
        damaged_memory_choose(memory, MAX_DAMAGE >> round % 6);
        int64_t start_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
        changed += take_census(pid, python, MIN_CENSUS_MEMORY) != clean;
        int64_t took_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;
        longest_ns = MAX(longest_ns, took_ns);
    }
    printf("%lu bytes when clean; damage changed %ld of %ld rounds; the longest took %.3f s\n",
           clean, changed, rounds, seconds_from_ns(longest_ns));
    return changed > rounds / 2 && longest_ns < MAX_ROUND_NS;
}

static bool locate(struct memory *memory, const struct maps *maps, struct python *python)
{
    array_each(file, &maps->files)
        if ((file->is_program || strstr(file->path, "/libpython")) &&
            python_locate_in_image(memory, file->start, 0, python, &(struct error){0}) ==
                PYTHON_FOUND)
            return true;
    return false;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_USAGE;
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    struct maps maps;
    struct python python;
    struct process_memory process = {0};
    struct damaged_memory memory;
    damaged_memory_init(&memory, &process.memory, strtoull(argv[2], NULL, 10));
    bool passed = maps_read(pid, &maps) && maps.files.count &&
                  process_memory_open(&process, pid, maps.files.items[0].start) &&
                  locate(&memory.memory, &maps, &python) &&
                  fuzz(&memory, pid, &python, strtol(argv[3], NULL, 10));
    damaged_memory_fini(&memory);
    process_memory_close(&process);
    maps_fini(&maps);
    return passed ? EXIT_DONE : EXIT_FAILED;
}
