// Takes a snapshot of a parked Python process, damages words that reading it depends on, and reads
// it as the agent does: the ELF image, the threads, their stacks, names and tasks.
//
// usage: fuzz_memory PID SEED ROUNDS
#include "damage.h"

#include "common/clock.h"
#include "cpython/asyncio.h"
#include "cpython/locate.h"
#include "cpython/thread_names.h"
#include "os/maps.h"

#include <stdio.h>

#define DAMAGED_WORDS 24
#define MAX_ROUND_NS (5 * SECOND)

// The number of frames with a line, as a measure of how much could be read.
static size_t read_threads(const struct python *python, struct tids *tids,
                           struct stack_reader *reader)
{
    struct threads threads = {0};
    struct code_cache codes;
    struct thread_names names = {0};
    struct asyncio asyncio = {0};
    struct buffer text = {0};
    size_t frames = 0;
    code_cache_init(&codes, python);
    if (threads_list(&threads, python, tids) && threads_peek(&threads, python, &reader->snapshot))
        thread_names_refresh(&names, python);
    array_each(state, &threads.states) {
        struct stack_cache cache = {0};
        frames += thread_names_read(&names, python, state->pthread, &text);
        for (int tick = 1; tick <= 3; tick++) {
            code_cache_advance(&codes, codes.now_ns + MILLISECOND);
            if (tick == 3 ? !stack_read_still(reader, &codes, state, false)
                          : !stack_read(reader, &codes, state, &cache, true))
                break;
            array_each(frame, &reader->frames)
                frames += frame->code && frame_line(frame);
            frames += asyncio_task_name(&asyncio, python, reader, codes.now_ns, &text) != 0;
        }
        stack_cache_fini(&cache);
    }
    buffer_fini(&text);
    asyncio_fini(&asyncio);
    thread_names_fini(&names);
    code_cache_fini(&codes);
    threads_fini(&threads);
    return frames;
}

static size_t read_everything(struct memory *memory, const struct maps *maps, struct tids *tids,
                              struct stack_reader *reader)
{
    array_each(file, &maps->files) {
        struct python python;
        struct error problem;
        if ((file->is_program || strstr(file->path, "/libpython")) &&
            python_locate_in_image(memory, file->start, 0, &python, &problem) == PYTHON_FOUND)
            return read_threads(&python, tids, reader);
    }
    return 0;
}

static bool fuzz(struct damaged_memory *memory, const struct maps *maps, struct tids *tids,
                 long rounds)
{
    struct stack_reader reader;
    stack_reader_init(&reader);
    size_t clean = read_everything(&memory->memory, maps, tids, &reader);
    long changed = 0;
    int64_t longest_ns = 0;
    for (long round = 0; clean && round < rounds; round++) {
        damaged_memory_choose(memory, DAMAGED_WORDS);
        int64_t start_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
        changed += read_everything(&memory->memory, maps, tids, &reader) != clean;
        int64_t took_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;
        longest_ns = MAX(longest_ns, took_ns);
    }
    stack_reader_fini(&reader);
    printf("%zu frames when clean; damage changed %ld of %ld rounds; the longest took %.3f s\n",
           clean, changed, rounds, seconds_from_ns(longest_ns));
    return changed > rounds / 20 && longest_ns < MAX_ROUND_NS;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_USAGE;
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    struct maps maps;
    struct tids tids;
    struct process_memory process = {0};
    struct damaged_memory memory;
    damaged_memory_init(&memory, &process.memory, strtoull(argv[2], NULL, 10));
    tids_init(&tids, pid);
    bool passed = maps_read(pid, &maps) && maps.files.count &&
                  process_memory_open(&process, pid, maps.files.items[0].start) &&
                  fuzz(&memory, &maps, &tids, strtol(argv[3], NULL, 10));
    damaged_memory_fini(&memory);
    process_memory_close(&process);
    maps_fini(&maps);
    tids_fini(&tids);
    return passed ? EXIT_DONE : EXIT_FAILED;
}
