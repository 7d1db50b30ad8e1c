#include "unit.h"
#include "unwinding.h"

#include "common/text.h"
#include "native/helper/serve.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#define INDEX 0x1000
#define FUNCTION 0x2000
#define STACK 0x7000
#define RETURN_COLUMN_AT 34
#define INSTRUCTIONS_AT 59
#define INSTRUCTIONS_SIZE 20
#define SIGN 0x2d // the instruction that marks a return address as signed, or as plain again
#define FAILED UINT64_MAX

// clang-format off
static const uint8_t sound_library[INSTRUCTIONS_AT + INSTRUCTIONS_SIZE] = {
    1, 0x1b, 3, 0x3b,  0, 0, 0, 0,  1, 0, 0, 0,  0, 0x10, 0, 0,  42, 0, 0, 0,        // the index
    18, 0, 0, 0,  0, 0, 0, 0,  1,  'z', 'R', 0,  1, 0x78, REGISTER_RETURN,  1, 0x1b, // the common record
    0x0c, REGISTER_SP, 8,  0x80 + REGISTER_RETURN, 1,                                // as after a call
    33, 0, 0, 0,  26, 0, 0, 0,  0xce, 0x0f, 0, 0,  64, 0, 0, 0,  0,                  // the function's
    0x41,  0x0e, 16,  0x80 + REGISTER_FRAME, 2,                                      // a push
    0x4f,  0x0f, 12,  0x70 + REGISTER_SP, 8, 0x92, REGISTER_PC, 0,                   // like a PLT
    0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22,
};
// The frame pointer is in register 2^42 - 1.
static const uint8_t wild_register[INSTRUCTIONS_SIZE] = {0x09, REGISTER_FRAME, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f};
// clang-format on

// A process with one library, whose stack holds 100, 101 and so on.
struct made_up {
    struct memory memory;
    uint8_t bytes[2 * PAGE_BYTES];
    struct library library;
    struct libraries libraries;
    struct helper *helper;
    int64_t now_ns;
};

static size_t gather_made_up(struct memory *memory, const struct region *regions, size_t count)
{
    struct made_up *process = (struct made_up *)memory;
    for (size_t i = 0; i < count; i++) {
        // Nothing but the library is ever read.
        assert_in_range(regions[i].address - INDEX, 0, sizeof process->bytes - regions[i].size);
        memcpy(regions[i].copy, process->bytes + regions[i].address - INDEX, regions[i].size);
    }
    return count;
}

// As another file, so that it does not inherit the last one's strikes.
static void load(struct made_up *process, const uint8_t instructions[INSTRUCTIONS_SIZE])
{
    memcpy(process->bytes, sound_library, sizeof sound_library);
    if (instructions)
        memcpy(process->bytes + INSTRUCTIONS_AT, instructions, INSTRUCTIONS_SIZE);
    process->library.identity++;
}

// libunwind reads whole words, so it matters where in one an instruction lies.
static void load_shifted(struct made_up *process, const uint8_t few[INSTRUCTIONS_SIZE - 8],
                         size_t shift)
{
    uint8_t instructions[INSTRUCTIONS_SIZE] = {0};
    memcpy(instructions + shift, few, INSTRUCTIONS_SIZE - 8);
    load(process, instructions);
}

static int set_up(void **state)
{
    struct made_up *process = *state = NEW(struct made_up);
    remote_address end = INDEX + sizeof process->bytes;
    process->memory.gather = gather_made_up;
    process->library = (struct library){INDEX, end, INDEX, .is_examined = true,
                                        .image = {.end = end, .unwind_index = INDEX}};
    libraries_init(&process->libraries, 0, &process->memory);
    array_push(&process->libraries.list, &process->library);
    load(process, NULL);

    process->helper = create_patient_helper();
    struct capture *capture = process->helper->capture;
    capture->registers[REGISTER_SP] = STACK;
    for (uint8_t word = 100; word < 200; word++, capture->size += sizeof(uint64_t))
        capture->stack[capture->size] = word;
    return 0;
}

static int tear_down(void **state)
{
    struct made_up *process = *state;
    helper_destroy(process->helper);
    array_fini(&process->libraries.list);
    free(process);
    return 0;
}

// The return address, or 0 for none.
static uint64_t find_caller_after(struct made_up *process, int64_t pause_ns, uint64_t offset)
{
    struct helper *helper = process->helper;
    helper_tend(helper, process->now_ns += pause_ns);
    helper->capture->registers[REGISTER_PC] = FUNCTION + offset;
    const struct walk *walk =
        helper_walk(helper, helper_new_space(helper), &process->libraries, process->now_ns);
    return !walk ? FAILED : walk->count > 1 ? walk->frames[1].address + 1 : 0;
}

static uint64_t find_caller(struct made_up *process, uint64_t offset)
{
    return find_caller_after(process, MINUTE, offset);
}

static uint64_t find_caller_with(struct made_up *process, uint64_t offset, size_t at, uint8_t byte)
{
    load(process, NULL);
    process->bytes[at] = byte;
    return find_caller(process, offset);
}

static void each_place_in_a_function_has_its_own_rule(void **state)
{
    static const uint64_t callers[][2] = {{-1, 0},   {0, 100},  {1, 101},  {15, 101},
                                          {16, 100}, {26, 100}, {27, 101}, {64, 0}};
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        assert_int_equal(find_caller(*state, callers[i][0]), callers[i][1]);
}

static void signing_is_passed_over_and_operands_that_look_like_it_are_not(void **state)
{
    // clang-format off
    static const uint8_t signing[INSTRUCTIONS_SIZE - 8] = {
        SIGN,  0x41,  0x0e, 0x90, 3,  0x80 + REGISTER_RETURN, SIGN,  SIGN, // 45 words below word 50
        0x41,  0x80 + REGISTER_FRAME, SIGN,  SIGN};
    // clang-format on
    for (size_t shift = 0; shift < 8; shift++) {
        load_shifted(*state, signing, shift);
        for (uint64_t offset = 0; offset < 3; offset++)
            assert_int_equal(find_caller(*state, offset), offset ? 105 : 100);
    }
}

static void registers_that_libunwind_does_not_know_are_passed_over(void **state)
{
    // clang-format off
    static const uint8_t vectors[INSTRUCTIONS_SIZE - 8] = {
        0x10, 0x80 + 122, 0, 1, 0x38,  0x80 + 23, 4,  0x06, 122,  0xc0 + 23,  0x0e, 24};
    // clang-format on
    for (size_t shift = 0; shift < 8; shift++) {
        load_shifted(*state, vectors, shift);
        assert_int_equal(find_caller(*state, 1), 102);
    }
}

static void so_they_are_where_the_capture_runs_on_into_the_library(void **state)
{
    struct made_up *process = *state;
    struct capture *capture = process->helper->capture;
    load(process, (uint8_t[INSTRUCTIONS_SIZE]){SIGN, 0x80 + 23, 4});
    capture->registers[REGISTER_SP] = INDEX - capture->size;
    memcpy(capture->stack + capture->size, process->bytes, PAGE_BYTES);
    capture->size += PAGE_BYTES;
    assert_int_equal(find_caller(process, 0), 100);
}

static void a_return_address_in_any_other_register_does_no_harm(void **state)
{
    struct made_up *process = *state;
    for (unsigned column = 0; column <= UINT8_MAX; column++) {
        uint64_t caller = find_caller_with(process, 0, RETURN_COLUMN_AT, column);
        uint8_t shortcut = process->helper->message.walk.frames[0].shortcut.kind;
        assert_int_not_equal(caller, FAILED);
        assert_int_equal(caller == 100, column == REGISTER_RETURN);
        assert_int_equal(shortcut == SHORTCUT_FROM_SP, column == REGISTER_RETURN);
    }
}

static void a_library_that_claims_the_stack_does_not_get_it_read(void **state)
{
    struct made_up *process = *state;
    load(process, (uint8_t[INSTRUCTIONS_SIZE]){0x80 + REGISTER_RETURN, 9}); // below the capture
    process->library.image.end = UINT64_MAX;
    process->helper->capture->registers[REGISTER_SP] = UINT64_C(1) << 40;
    assert_int_equal(find_caller(process, 0), 0);
}

static void a_root_needs_no_frame_pointer(void **state)
{
    struct made_up *process = *state;
    load(process, (uint8_t[INSTRUCTIONS_SIZE]){0x0d, REGISTER_FRAME, 0x07, REGISTER_RETURN});
    assert_int_equal(find_caller(process, 0), 0);
    assert_true(process->helper->message.walk.is_whole);
}

static unsigned value_step = 7; // between those that are tried

static void no_value_of_any_byte_does_harm(void **state)
{
    size_t right = 0, tried = 0;
    for (size_t at = 0; at < sizeof sound_library; at++)
        for (unsigned byte = at % value_step; byte <= UINT8_MAX; byte += value_step, tried++)
            right += find_caller_with(*state, 27, at, byte) == 101;
    assert_in_range(right, tried / UINT8_MAX, tried / 2);
    load(*state, NULL);
    assert_int_equal(find_caller(*state, 27), 101);
}

static void an_expression_that_loops_is_given_up(void **state)
{
    load(*state, (uint8_t[INSTRUCTIONS_SIZE]){0x0f, 3, 0x2f, 0xfd, 0xff});
    assert_int_equal(find_caller(*state, 0), 0);
}

static void a_rule_that_crashes_twice_is_left_alone_and_at_last_its_library(void **state)
{
    struct made_up *process = *state;
    load(process, wild_register);
    for (uint64_t offset = 0; offset < 4; offset++) {
        assert_int_equal(find_caller(process, offset), FAILED);
        assert_int_equal(find_caller(process, offset), FAILED);
        assert_int_equal(find_caller(process, offset), 0);
    }
    assert_int_equal(find_caller(process, 4), 0);
    load(process, NULL);
    assert_int_equal(find_caller(process, 0), 100);
}

static void helpers_start_four_at_once_and_then_one_a_second(void **state)
{
    struct made_up *process = *state;
    size_t starts = 0;
    for (int64_t now_ns = HOUR; now_ns < HOUR + 2500 * MILLISECOND; now_ns += MILLISECOND) {
        helper_tend(process->helper, now_ns);
        if (process->helper->process.pid) {
            starts++;
            helper_process_stop(&process->helper->process);
        }
    }
    assert_int_equal(starts, 4 + 2);
}

// Then it is late for one stack.
static pid_t stop_helper(struct made_up *process)
{
    assert_int_equal(find_caller(process, 0), 100);
    pid_t pid = process->helper->process.pid;
    kill(pid, SIGSTOP);
    assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid);
    helper_process_set_patience(&process->helper->process, MILLISECOND);
    assert_int_equal(find_caller(process, 0), FAILED);
    helper_process_set_patience(&process->helper->process, MINUTE);
    return pid;
}

static void a_helper_that_is_only_late_is_kept(void **state)
{
    struct made_up *process = *state;
    pid_t pid = stop_helper(process);
    kill(pid, SIGCONT);
    uint64_t caller;
    while ((caller = find_caller_after(process, 0, 1)) == FAILED)
        usleep(100);
    assert_int_equal(caller, 101);
    assert_int_equal(process->helper->process.pid, pid);
}

static void a_helper_that_hangs_is_not_waited_for_again_and_is_replaced(void **state)
{
    struct made_up *process = *state;
    pid_t pid = stop_helper(process);
    assert_int_equal(find_caller_after(process, HELPER_HANG_NS - 1, 0), FAILED);
    assert_int_equal(find_caller_after(process, 1, 0), 100);
    assert_string_equal(process->helper->trouble.text, "hung");
    assert_int_equal(waitpid(pid, NULL, WNOHANG), -1);
}

// GCC's unwinder is the judge, in a signal handler that interrupts us anywhere.
#define MAX_DEPTH 64
#define INTERRUPTIONS 300

static struct interruption {
    struct capture *capture;
    void *callers[MAX_DEPTH];
    int depth;
} interruption;
static struct process_memory ourselves;
static volatile sig_atomic_t is_wanted;
static int (*backtrace_by_gcc)(void **, int); // libunwind has a backtrace() too

static void interrupt(int signal)
{
    (void)signal;
    if (!is_wanted)
        return;
    ucontext_t here;
    getcontext(&here);
    take_registers(&here, interruption.capture);
    capture_copy_stack(interruption.capture, &ourselves.memory);
    interruption.depth = backtrace_by_gcc(interruption.callers, MAX_DEPTH);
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

static void assert_same_callers(const struct walk *walk)
{
    assert_non_null(walk);
    assert_int_equal(walk->count, interruption.depth);
    assert_int_equal(walk->is_whole, walk->count > 3); // arm64's PLT has no rules
    // The two are at different lines of the handler, and the frame that was interrupted made no
    // call.
    for (size_t i = 1; i < walk->count; i++)
        assert_int_equal(walk->frames[i].address + (i != 2), (uintptr_t)interruption.callers[i]);
}

static void our_own_stack_unwinds_as_gcc_unwinds_it(void **state)
{
    struct helper *helper = ((struct made_up *)*state)->helper;
    uint64_t space = helper_new_space(helper);
    struct libraries libraries;
    *(void **)&backtrace_by_gcc = dlsym(dlopen("libc.so.6", RTLD_LAZY), "backtrace");
    backtrace_by_gcc(interruption.callers, 1); // its first call loads a library
    interruption.capture = helper->capture;
    helper_tend(helper, HOUR);
    assert_true(process_memory_open(&ourselves, getpid(), (uintptr_t)&ourselves));
    libraries_init(&libraries, getpid(), &ourselves.memory);
    assert_false(libraries_refresh(&libraries, HOUR, false));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (size_t i = 0; i < INTERRUPTIONS; i++) {
        work(4 + i);
        assert_same_callers(helper_walk(helper, space, &libraries, HOUR));
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    libraries_fini(&libraries);
    process_memory_close(&ourselves);
}

#define WITH_PROCESS(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(int argc, char **argv)
{
    helper_serve_if_asked(argv);
    if (argc > 1 && text_equal(argv[1], "--full"))
        value_step = 1;
    if (argc > 1 && text_equal(argv[1], "--emulated"))
        value_step = 127;
    const struct CMUnitTest tests[] = {
        WITH_PROCESS(each_place_in_a_function_has_its_own_rule),
        WITH_PROCESS(signing_is_passed_over_and_operands_that_look_like_it_are_not),
        WITH_PROCESS(registers_that_libunwind_does_not_know_are_passed_over),
        WITH_PROCESS(so_they_are_where_the_capture_runs_on_into_the_library),
        WITH_PROCESS(a_return_address_in_any_other_register_does_no_harm),
        WITH_PROCESS(a_library_that_claims_the_stack_does_not_get_it_read),
        WITH_PROCESS(a_root_needs_no_frame_pointer),
        WITH_PROCESS(no_value_of_any_byte_does_harm),
        WITH_PROCESS(an_expression_that_loops_is_given_up),
        WITH_PROCESS(a_rule_that_crashes_twice_is_left_alone_and_at_last_its_library),
        WITH_PROCESS(helpers_start_four_at_once_and_then_one_a_second),
        WITH_PROCESS(a_helper_that_is_only_late_is_kept),
        WITH_PROCESS(a_helper_that_hangs_is_not_waited_for_again_and_is_replaced),
        WITH_PROCESS(our_own_stack_unwinds_as_gcc_unwinds_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
