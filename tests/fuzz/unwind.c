// Unwinds our own stack while that, and the unwinding rules in our memory, are damaged.
//
// usage: fuzz_unwind FIRST_SEED COUNT
#include "../unit/unwinding.h"
#include "native/helper/serve.h"
#include "native/stack_merge.h"
#include "random.h"

#include <stdio.h>

struct liar {
    struct memory memory;
    struct process_memory real;
    struct random random;
    size_t lies;   // in each page's worth
    long failures; // of the helper
};

static size_t gather_with_lies(struct memory *memory, const struct region *regions, size_t count)
{
    struct liar *liar = (struct liar *)memory;
    size_t done = liar->real.memory.gather(&liar->real.memory, regions, count);
    for (size_t i = 0; i < done; i++)
        for (size_t at = random_below(&liar->random, PAGE_BYTES); at < liar->lies * regions[i].size;
             at += PAGE_BYTES)
            ((uint8_t *)regions[i].copy)[random_below(&liar->random, regions[i].size)] =
                random_next(&liar->random);
    return done;
}

static long seed;

static void give_up(const char *why)
{
    (void)fprintf(stderr, "seed %ld: %s\n", seed, why);
    abort();
}

static void assert_same_by_shortcuts(struct unwinder *unwinder, const struct native_stack *first)
{
    // Such a stack goes to libunwind again, and a damaged rule need not give one answer twice.
    array_each(frame, &first->frames)
        if (frame->site->shortcut.kind == SHORTCUT_NONE)
            return;
    struct native_stack again = {0};
    if (first->frames.count && unwinder_unwind(unwinder, HOUR, &again) &&
        (again.frames.count != first->frames.count || again.is_whole != first->is_whole ||
         memcmp(again.frames.items, first->frames.items,
                again.frames.count * sizeof *again.frames.items) != 0))
        give_up("the shortcuts lead elsewhere than libunwind");
    array_fini(&again.frames);
}

// Whether the stack was whole.
__attribute__((noinline)) static bool unwind_once(struct liar *liar, struct symbols *symbols,
                                                  struct helper *helper, size_t lies)
{
    struct capture *capture = helper->capture;
    ucontext_t here;
    getcontext(&here);
    take_registers(&here, capture);
    capture->has_all_registers = !lies || random_below(&liar->random, 2);
    liar->lies = lies;
    capture_copy_stack(capture, &liar->memory);

    struct native_stack stack = {0};
    struct stack_merge merge = {0};
    struct python_frame frames[] = {{1, true, 0, UINT64_MAX, 0}, {2, true, 0, 0, 8}};
    struct unwinder *unwinder = unwinder_create(
        getpid(), &liar->memory, lies % 2 ? (uintptr_t)&environ : 0, symbols, helper);
    liar->failures += !unwinder_unwind(unwinder, HOUR, &stack);
    assert_same_by_shortcuts(unwinder, &stack);
    stack_merge_run(&merge, &(python_frames){frames, 2, 2}, &stack, capture, lies % 3);
    size_t python_count = 0;
    array_each(merged, &merge.frames)
        python_count += merged->python != NULL;
    if (python_count != COUNT_OF(frames))
        give_up("the merge lost a Python frame");
    stack_merge_fini(&merge);
    array_fini(&stack.frames);
    unwinder_destroy(unwinder);
    return stack.is_whole;
}

int main(int argc, char **argv)
{
    helper_serve_if_asked(argv);
    long first = argc == 3 ? strtol(argv[1], NULL, 10) : 0,
         count = first ? strtol(argv[2], NULL, 10) : 0;
    struct liar liar = {.memory = {gather_with_lies}};
    struct symbols symbols = {0};
    struct helper *helper = create_patient_helper();
    helper_tend(helper, HOUR);
    bool is_sound = process_memory_open(&liar.real, getpid(), (uintptr_t)helper) &&
                    unwind_once(&liar, &symbols, helper, 0);
    long whole = 0;
    for (seed = first; seed < first + count; seed++) {
        liar.random = (struct random){seed};
        map_clear(&helper->strikes); // so that each seed stands alone
        helper_tend(helper, HOUR + seed * SECOND);
        whole += unwind_once(&liar, &symbols, helper, 1 + random_below(&liar.random, 200));
    }
    printf("%ld of %ld damaged stacks were still whole, and %ld ended the helper\n", whole, count,
           liar.failures);
    symbols_fini(&symbols);
    helper_destroy(helper);
    return !is_sound || !whole || whole == count;
}
