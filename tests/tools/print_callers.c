// Unwinds one frame of a made-up stack, from each address that standard input gives. These are as
// in the file of the library that is mapped there. Prints whether there is a shortcut, the caller's
// stack pointer, its preserved registers and the return address, or an empty line if it has none.
//
// The stack pointer is STACK, register N holds STACK + 256 * (N + 1), and each word of the stack
// holds its own address plus SAVED.
//
// usage: print_callers PID MAPPED_ADDRESS
#include "../unit/unwinding.h"

#include "native/helper/serve.h"

#include <inttypes.h>
#include <stdio.h>

#define STACK 0x10000
#define SAVED 0x100000

static void make_up(struct capture *capture)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        capture->registers[number] = number == REGISTER_SP ? STACK : STACK + 256 * (number + 1);
    capture->has_all_registers = true;
    for (capture->size = 0; capture->size < CAPTURE_SIZE; capture->size += sizeof(uint64_t))
        memcpy(capture->stack + capture->size, &(uint64_t){STACK + capture->size + SAVED},
               sizeof(uint64_t));
}

static void print_caller(const struct walk *walk)
{
    const struct walked_frame *caller = &walk->frames[1];
    printf("%d %" PRIu64, walk->frames->shortcut.kind != SHORTCUT_NONE, caller->sp);
    for (size_t i = 0; i < PRESERVED_COUNT; i++)
        printf(" %" PRIu64, caller->preserved[i]);
    printf(" %" PRIu64, caller->address + 1);
}

// A shortcut must lead where libunwind does.
static bool agrees(const struct capture *capture, const struct walk *walk)
{
    struct frame_state state = frame_state_of_leaf(capture);
    const struct walked_frame *caller = &walk->frames[1];
    enum shortcut_outcome outcome = shortcut_follow(&walk->frames->shortcut, capture, &state);
    if (outcome != SHORTCUT_REACHED_CALLER)
        return outcome == SHORTCUT_NEEDS_HELPER ||
               (walk->count == 1 && walk->is_whole == (outcome == SHORTCUT_REACHED_ROOT));
    return walk->count > 1 && state.address == caller->address && state.sp == caller->sp &&
           memcmp(state.preserved, caller->preserved, sizeof caller->preserved) == 0;
}

int main(int argc, char **argv)
{
    helper_serve_if_asked(argv);
    if (argc != 3)
        return EXIT_USAGE;
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    remote_address mapped = strtoull(argv[2], NULL, 16);
    struct process_memory process;
    struct libraries libraries;
    libraries_init(&libraries, pid, &process.memory);
    bool is_open =
        process_memory_open(&process, pid, mapped) && !libraries_refresh(&libraries, HOUR, false);
    const struct library *library = is_open ? libraries_find(&libraries, mapped) : NULL;

    struct helper *helper = create_patient_helper();
    uint64_t space = helper_new_space(helper);
    helper_tend(helper, HOUR);
    make_up(helper->capture);
    for (char line[32]; library && fgets(line, sizeof line, stdin); putchar('\n')) {
        helper->capture->registers[REGISTER_PC] = library->image.bias + strtoull(line, NULL, 16);
        const struct walk *walk = helper_walk(helper, space, &libraries, HOUR);
        if (!walk || !agrees(helper->capture, walk))
            abort();
        if (walk->count > 1)
            print_caller(walk);
    }
    helper_destroy(helper);
    libraries_fini(&libraries);
    process_memory_close(&process);
    return library ? EXIT_DONE : EXIT_FAILED;
}
