#include "history.h"

#include "os/procfs.h"

#include <elf.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORDS_PER_PAGE (PAGE_BYTES / sizeof(uint64_t))
#define MAX_INSTRUCTIONS 1000000
#define BYTES_AT_ONCE 128 // even one region is not copied in one moment
#define CACHE_LINE 64

// Bits of /proc/PID/pagemap.
#define IS_EXCLUSIVE (UINT64_C(1) << 56)
#define IS_OF_A_FILE (UINT64_C(1) << 61)

// The signal that stopped it again, or 0.
static int resume(const struct history *history, enum __ptrace_request how)
{
    int status;
    bool has_stopped = ptrace(how, history->pid, NULL, NULL) == 0 &&
                       waitpid(history->pid, &status, 0) > 0 && WIFSTOPPED(status);
    return has_stopped ? WSTOPSIG(status) : 0;
}

static bool run_to_the_signal(struct history *history, char **command)
{
    // The two take turns at every instruction, which is quickest on one core.
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    sched_setaffinity(0, sizeof core, &core);
    if (!(history->pid = fork())) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
        personality(ADDR_NO_RANDOMIZE);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execve(command[0], command, (char *[]){"PYTHONHASHSEED=0", NULL});
        _exit(EXIT_FAILED);
    }
    return history->pid > 0 && waitpid(history->pid, NULL, 0) > 0 &&
           resume(history, PTRACE_CONT) == SIGUSR1;
}

static void find_written_pages(struct history *history)
{
    FILE *maps = fdopen(procfs_open(history->pid, "maps"), "r");
    int pagemap = procfs_open(history->pid, "pagemap");
    for (char line[PATH_MAX], *rest; maps && fgets(line, sizeof line, maps);) {
        remote_address address = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        for (uint64_t bits; rest[2] == 'w' && address < end; address += PAGE_BYTES)
            if (pread(pagemap, &bits, sizeof bits, (off_t)(address / getpagesize() * sizeof bits)) >
                    0 &&
                (bits & (IS_EXCLUSIVE | IS_OF_A_FILE)) == IS_EXCLUSIVE)
                array_push(&history->pages, (struct region){address, PAGE_BYTES, NULL});
    }
    close(pagemap);
    if (maps)
        fclose(maps);
}

static size_t image_size(const struct history *history)
{
    return history->pages.count * PAGE_BYTES;
}

static bool copy_pages(struct history *history)
{
    struct memory *process = &history->process.memory;
    return process->gather(process, history->pages.items, history->pages.count) ==
           history->pages.count;
}

// Brings `before` up to date with the image.
static bool add_moment(struct history *history, uint64_t *before)
{
    struct user_regs_struct registers;
    if (!copy_pages(history) || ptrace(PTRACE_GETREGSET, history->pid, (long)NT_PRSTATUS,
                                       &(struct iovec){&registers, sizeof registers}) != 0)
        return false;
    for (size_t page = 0; page < history->pages.count; page++) {
        size_t start = page * WORDS_PER_PAGE;
        if (memcmp(before + start, history->image + start, PAGE_BYTES) == 0)
            continue;
        for (size_t i = start; i < start + WORDS_PER_PAGE; i++)
            if (before[i] != history->image[i])
                array_push(&history->changes, (struct change){i, before[i], history->image[i]});
        memcpy(before + start, history->image + start, PAGE_BYTES);
    }
    array_push(&history->moments, (struct memory_state){.changes_end = history->changes.count});
    registers_from_ptrace(&registers, array_last(&history->moments)->registers);
    return true;
}

static bool step_through(struct history *history)
{
    history->image = allocate(history->pages.count, PAGE_BYTES);
    for (size_t i = 0; i < history->pages.count; i++) {
        struct region *page = &history->pages.items[i];
        page->copy = history->image + i * WORDS_PER_PAGE;
        map_put_pointer(&history->copies, page->address, page->copy);
    }
    bool is_going = copy_pages(history);
    history->first_image = duplicate(history->image, image_size(history));
    uint64_t *before = duplicate(history->image, image_size(history));
    int stop = 0;
    for (size_t i = 0; is_going && i < MAX_INSTRUCTIONS; i++)
        is_going = (i % INSTRUCTIONS_PER_MOMENT || add_moment(history, before)) &&
                   (stop = resume(history, PTRACE_SINGLESTEP)) == SIGTRAP;
    free(before);
    history->now = history->moments.count - 1;
    history->applied = history->changes.count;
    return stop == SIGUSR1;
}

// Takes back, in a copy of a part of the image, the writes that are not to be seen yet.
static void hide_recent_writes(const struct history *history, size_t offset, size_t size,
                               uint8_t *copy)
{
    size_t most = history->delays.lag / INSTRUCTIONS_PER_MOMENT;
    for (size_t age = 0; age < MIN(most, history->now); age++) {
        const struct memory_state *moment = &history->moments.items[history->now - age];
        for (size_t i = moment[-1].changes_end; i < moment->changes_end; i++) {
            const struct change *change = &history->changes.items[i];
            size_t at = change->index * sizeof change->before, line = at / CACHE_LINE;
            size_t start = MAX(at, offset), end = MIN(at + sizeof change->before, offset + size);
            if (start < end &&
                age < hash_bytes(history->delays.lag_seed, &line, sizeof line) % (most + 1))
                memcpy(copy + start - offset, (const uint8_t *)&change->before + start - at,
                       end - start);
        }
    }
}

static bool copy_piece(struct history *history, remote_address address, size_t size, uint8_t *copy)
{
    const uint8_t *page = map_get_pointer(&history->copies, address - address % PAGE_BYTES);
    if (!page)
        return memory_read(&history->process.memory, address, size, copy);
    const uint8_t *original = page + address % PAGE_BYTES;
    memcpy(copy, original, size);
    hide_recent_writes(history, original - (const uint8_t *)history->image, size, copy);
    return true;
}

static size_t gather(struct memory *memory, const struct region *regions, size_t count)
{
    struct history *history = (struct history *)memory;
    size_t most = history->delays.per_kib ? BYTES_AT_ONCE : PAGE_BYTES;
    history_advance(history, history->delays.per_call);
    for (size_t i = 0; i < count; i++) {
        const struct region *region = &regions[i];
        history_advance(history, region->size ? history->delays.per_region : 0);
        if (region->size && history->delays.regions_before_jump-- == 0)
            history_advance(history, history->delays.jump);
        for (size_t done = 0, size; done < region->size; done += size) {
            remote_address address = region->address + done;
            size = MIN(most - address % most, region->size - done);
            if (!copy_piece(history, address, size, (uint8_t *)region->copy + done))
                return i;
            history_advance(history, history->delays.per_kib * size / KIB);
        }
    }
    return count;
}

bool history_capture(struct history *history, char **command, struct error *error)
{
    *history = (struct history){{gather}, .random = {1}};
    if (!run_to_the_signal(history, command))
        return FAIL(error, "%s did not raise SIGUSR1", command[0]);
    find_written_pages(history);
    if (!history->pages.count ||
        !process_memory_open(&history->process, history->pid, history->pages.items->address))
        return FAIL(error, "cannot read the target: %m");
    return step_through(history) || FAIL(error, "the target did not come to its second SIGUSR1");
}

void history_fini(struct history *history)
{
    if (history->pid > 0 && kill(history->pid, SIGKILL) == 0)
        waitpid(history->pid, NULL, 0);
    process_memory_close(&history->process);
    array_fini(&history->pages);
    map_fini(&history->copies);
    free(history->image);
    free(history->first_image);
    array_fini(&history->changes);
    array_fini(&history->moments);
}

void history_seek(struct history *history, size_t moment)
{
    if (moment < history->now) {
        memcpy(history->image, history->first_image, image_size(history));
        history->applied = 0;
    }
    for (; history->applied < history->moments.items[moment].changes_end; history->applied++) {
        const struct change *change = &history->changes.items[history->applied];
        history->image[change->index] = change->after;
    }
    history->now = moment;
}

void history_advance(struct history *history, size_t instructions)
{
    if (!instructions)
        return;
    history->owed += instructions / 2 + random_below(&history->random, instructions + 1);
    size_t moment = history->now + history->owed / INSTRUCTIONS_PER_MOMENT;
    history->owed %= INSTRUCTIONS_PER_MOMENT;
    history_seek(history, moment % history->moments.count);
}
