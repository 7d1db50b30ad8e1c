#include "unit.h"

#include "common/clock.h"
#include "native/cursor.h"

#include <execinfo.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define INDEX 0x1000
#define FUNCTION 0x2000
#define STACK 0x7000
#define RETURN_COLUMN_AT 34

// clang-format off
static const uint8_t sound_library[] = {
    1, 0x1b, 3, 0x3b,  0, 0, 0, 0,  1, 0, 0, 0,  0, 0x10, 0, 0,  42, 0, 0, 0, // the index
    18, 0, 0, 0,  0, 0, 0, 0,  1,  'z', 'R', 0,  1, 0x78, 16,  1, 0x1b,       // the common record
    0x0c, 7, 8,  0x90, 1,                                                     // as after a call
    32, 0, 0, 0,  26, 0, 0, 0,  0, 0, 0, 0,  64, 0, 0, 0,  0,                 // the function's
    0x41,  0x0e, 16,  0x86, 2,                                                // push %rbp
    0x4f,  0x0f, 11,  0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22, // like a PLT
};
// clang-format on

struct made_up {
    struct memory memory;
    uint8_t bytes[sizeof sound_library];
};

static size_t gather_made_up(struct memory *memory, const struct region *regions, size_t count)
{
    struct made_up *library = (struct made_up *)memory;
    for (size_t i = 0; i < count; i++) {
        struct view rest = view_from((struct view){library->bytes, sizeof library->bytes},
                                     regions[i].address - INDEX);
        if (!rest.size || rest.size < regions[i].size)
            return i;
        memcpy(regions[i].copy, rest.bytes, regions[i].size);
    }
    return count;
}

// The return address, from a stack that holds 100 and 101, with one byte of the library replaced.
static uint64_t find_caller(uint64_t offset, size_t replaced_at, uint8_t byte)
{
    static struct capture capture = {.size = 16, .stack = {[0] = 100, [8] = 101}};
    struct made_up library = {.memory = {gather_made_up}};
    memcpy(library.bytes, sound_library, sizeof sound_library);
    library.bytes[replaced_at] = byte;
    capture.registers[REGISTER_SP] = STACK;
    capture.registers[REGISTER_PC] = FUNCTION + offset;

    struct libraries libraries;
    struct cursor cursor;
    libraries_init(&libraries, 0, &library.memory);
    cursor_init(&cursor, &capture, &libraries);
    struct rule rule = rule_find(&library.memory, INDEX, FUNCTION + offset);
    return cursor_step(&cursor, &rule) == STEP_CALLER ? cursor.registers[REGISTER_PC] : 0;
}

TEST(each_place_in_a_function_has_its_own_rule)
{
    static const uint64_t callers[][2] = {{-1, 0},   {0, 100},  {1, 101},  {15, 101},
                                          {16, 100}, {26, 100}, {27, 101}, {64, 0}};
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        assert_int_equal(find_caller(callers[i][0], 0, sound_library[0]), callers[i][1]);
}

TEST(a_return_address_in_any_other_register_is_refused)
{
    for (unsigned column = 0; column <= UINT8_MAX; column++)
        assert_int_equal(find_caller(0, RETURN_COLUMN_AT, column), column == REGISTER_PC ? 100 : 0);
}

TEST(no_value_of_any_byte_does_harm)
{
    size_t right = 0, tried = 0;
    for (size_t at = 0; at < sizeof sound_library; at++)
        for (unsigned byte = 0; byte <= UINT8_MAX; byte++, tried++)
            right += find_caller(27, at, byte) == 101;
    assert_in_range(right, sizeof sound_library, tried / 2);
}

// GCC's unwinder is the judge, in a signal handler that interrupts us anywhere.
#define MAX_DEPTH 64
#define INTERRUPTIONS 300

static struct interruption {
    struct capture capture;
    void *callers[MAX_DEPTH];
    int depth;
} interruption;
static struct process_memory ourselves;
static volatile sig_atomic_t is_wanted;

static void interrupt(int signal)
{
    (void)signal;
    if (!is_wanted)
        return;
    ucontext_t here;
    getcontext(&here);
    interruption.capture.registers[REGISTER_SP] = here.uc_mcontext.gregs[REG_RSP];
    interruption.capture.registers[REGISTER_PC] = here.uc_mcontext.gregs[REG_RIP];
    interruption.capture.registers[REGISTER_FRAME] = here.uc_mcontext.gregs[REG_RBP];
    interruption.capture.has_all_registers = true;
    capture_copy_stack(&interruption.capture, &ourselves.memory);
    interruption.depth = backtrace(interruption.callers, MAX_DEPTH);
    is_wanted = false;
}

// A frame that is both realigned and of no fixed size has expressions for rules.
__attribute__((noinline)) static void work(size_t size)
{
    _Alignas(64) volatile char aligned[64] = {0};
    char *digits = __builtin_alloca(size);
    memcpy(digits, "1.5", 4);
    for (is_wanted = true; is_wanted;)
        aligned[0] = (char)strtod(digits, NULL);
    assert_in_range(aligned[0], 0, 1);
}

static void assert_same_callers(struct libraries *libraries)
{
    struct cursor cursor;
    cursor_init(&cursor, &interruption.capture, libraries);
    void *callers[MAX_DEPTH];
    int depth = 0;
    for (enum step_outcome outcome;; depth++) {
        remote_address address = cursor.registers[REGISTER_PC] - cursor.is_after_call;
        const struct library *library = libraries_find(libraries, address);
        assert_non_null(library);
        struct rule rule = rule_find(&ourselves.memory, library->image.unwind_index, address);
        if ((outcome = cursor_step(&cursor, &rule)) == STEP_ROOT)
            break;
        assert_int_equal(outcome, STEP_CALLER);
        memcpy(&callers[depth], &cursor.registers[REGISTER_PC], sizeof *callers);
    }
    // It also names the handler, and a sanitizer's wrapper.
    assert_in_range(interruption.depth - depth, 1, 2);
    assert_memory_equal(callers, interruption.callers + interruption.depth - depth,
                        depth * sizeof *callers);
}

TEST(our_own_stack_unwinds_as_gcc_unwinds_it)
{
    struct libraries libraries;
    backtrace(interruption.callers, 1); // its first call loads a library
    assert_true(process_memory_open(&ourselves, getpid(), (uintptr_t)&ourselves));
    libraries_init(&libraries, getpid(), &ourselves.memory);
    assert_false(libraries_refresh(&libraries, HOUR, false));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (size_t i = 0; i < INTERRUPTIONS; i++) {
        work(4 + i);
        assert_same_callers(&libraries);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    libraries_fini(&libraries);
    process_memory_close(&ourselves);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_place_in_a_function_has_its_own_rule),
        cmocka_unit_test(a_return_address_in_any_other_register_is_refused),
        cmocka_unit_test(no_value_of_any_byte_does_harm),
        cmocka_unit_test(our_own_stack_unwinds_as_gcc_unwinds_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
