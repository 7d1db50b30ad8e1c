// Captures a Python program as history.h describes, and samples its main thread as the agent does:
// first at each moment with the playback stopped, and then at scattered moments while it goes on.
//
// usage: replay python|native SAMPLES SPEED[,SPEED]... PYTHON ARGUMENT...
//
// A SPEED is how many instructions the target runs in the time of one system call. With a minus, it
// runs that far just once in each read: after its first region, or its second, and so on.
// SPEED+LAG also shows its writes out of order, up to LAG instructions late. At the speed "held" it
// is known not to run, as when it is read from its own core. $RULES may hold a user's rules.
//
// Each sample is a line of four fields between tabs: the speed (0 when stopped), whole or torn, the
// task, the stack.
#include "history.h"

#include "../unit/unwinding.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "cpython/asyncio.h"
#include "cpython/locate.h"
#include "frameworks/tasks.h"
#include "native/helper/serve.h"
#include "native/stack_merge.h"

#include <inttypes.h>
#include <stdio.h>

#define JUMP_POINTS 12

struct replay {
    struct history history;
    struct process_memory process;
    struct python python;
    struct tids tids;
    struct threads threads;

    struct stack_reader reader;
    struct code_cache codes;
    struct stack_cache cache;
    struct rulebook rules;
    struct process_info info;
    struct task_finder finder;
    struct found_task task;
    struct asyncio asyncio;
    struct buffer task_name;

    struct unwinder *unwinder; // or null
    struct symbols symbols;
    struct helper *helper;
    struct native_stack native;
    python_frames frames;
    struct stack_merge merge;
};

static void read_stack(struct replay *replay, bool is_still)
{
    const struct thread_state *state = replay->threads.states.items;
    code_cache_advance(&replay->codes, replay->codes.now_ns + MILLISECOND);
    if (is_still ? !stack_read_still(&replay->reader, &replay->codes, state, false)
                 : !stack_read(&replay->reader, &replay->codes, state, &replay->cache, true))
        abort(); // the main thread never ends
}

static void forget(struct replay *replay)
{
    code_cache_fini(&replay->codes);
    code_cache_init(&replay->codes, &replay->python);
    stack_cache_fini(&replay->cache);
    replay->cache = (struct stack_cache){0};
}

static void print_task(struct replay *replay)
{
    uint64_t last = replay->task.execution;
    task_find(&replay->finder, &replay->reader, &replay->task);
    if (!replay->task.execution || replay->task.execution != last) {
        buffer_truncate(&replay->task_name, 0);
        buffer_append_text(&replay->task_name, buffer_text(&replay->finder.name));
    }
    if (replay->task.execution)
        printf("%" PRIx64 " %s", replay->task.execution, buffer_text(&replay->task_name));
    else if (asyncio_task_name(&replay->asyncio, &replay->python, &replay->reader,
                               replay->codes.now_ns, &replay->task_name))
        printf("0 %s", buffer_text(&replay->task_name));
}

static void print_frame(const struct raw_frame *frame)
{
    if (frame->code)
        printf("%s (%s:%u);", frame->code->name, frame->code->file, frame_line(frame));
    else
        printf(MARKER_TORN ";");
}

static void list_python_frames(struct replay *replay)
{
    const raw_frames *frames = &replay->reader.frames;
    const struct layout *layout = &replay->python.layout;
    replay->frames.count = 0;
    for (size_t i = frames->count; i-- > 0;) {
        const struct raw_frame *raw = &frames->items[i];
        struct python_frame frame = {i,
                                     .object = layout->code_bytecode == ABSENT ? 0 : raw->address};
        frame.is_entry =
            raw->code && frame_is_entry(layout, raw, i + 1 < frames->count ? raw + 1 : NULL);
        if (raw->code && (!i || !raw[-1].code || frame_is_entry(layout, raw - 1, raw)))
            code_find_line(raw->code, raw->instructions, raw->unit, &frame.line_start,
                           &frame.line_end);
        array_push(&replay->frames, frame);
    }
}

// As with perf, the native stack is of one moment, some time after the Python stack's.
static bool merge_native_stack(struct replay *replay)
{
    struct history *history = &replay->history;
    struct delays delays = history->delays;
    history_advance(history, random_below(&history->random, 1 + 8 * delays.per_call));
    history->delays = (struct delays){0};
    struct capture *capture = replay->helper->capture;
    memcpy(capture->registers, history->moments.items[history->now].registers,
           sizeof capture->registers);
    capture->has_all_registers = true;
    capture_copy_stack(capture, &history->memory);
    if (!unwinder_unwind(replay->unwinder, replay->codes.now_ns, &replay->native))
        abort();
    history->delays = delays;
    list_python_frames(replay);
    return stack_merge_run(&replay->merge, &replay->frames, &replay->native, capture, false);
}

static void print_sample(struct replay *replay, const char *pace)
{
    const raw_frames *frames = &replay->reader.frames;
    read_stack(replay, text_equal(pace, "held"));
    bool fits = !replay->unwinder || merge_native_stack(replay);
    printf("%s\t%s\t", pace, fits && !replay->reader.is_torn ? "whole" : "torn");
    print_task(replay);
    putchar('\t');
    for (size_t i = frames->count; !replay->unwinder && i-- > 0;)
        print_frame(&frames->items[i]);
    array_each(merged, &replay->merge.frames) {
        if (merged->python)
            print_frame(&frames->items[merged->python->id]);
        else
            printf("%s;", merged->native ? merged->native->name : MARKER_NATIVE_CUT);
    }
    putchar('\n');
}

static void print_every_moment(struct replay *replay)
{
    for (size_t moment = 0; moment < replay->history.moments.count; moment++) {
        history_seek(&replay->history, moment);
        print_sample(replay, "0");
    }
}

// Multiples of the golden ratio cover the loop more evenly than chance would.
static void print_samples(struct replay *replay, size_t count, const char *pace)
{
    char *lag;
    long speed = strtol(pace, &lag, 10);
    struct history *history = &replay->history;
    size_t size = labs(speed);
    forget(replay);
    for (uint32_t phase = 0; count--; phase += 0x9e3779b9) {
        history->delays =
            speed > 0
                ? (struct delays){size, size / 4, .per_kib = size / 16}
                : (struct delays){.jump = size, .regions_before_jump = 1 + count % JUMP_POINTS};
        history->delays.lag = strtoul(lag, NULL, 10);
        history->delays.lag_seed = phase;
        history_seek(history, phase * history->moments.count >> 32);
        print_sample(replay, pace);
    }
}

static bool attach(struct replay *replay, bool wants_native, struct error *error)
{
    pid_t pid = replay->history.pid;
    tids_init(&replay->tids, pid);
    rulebook_init(&replay->rules);
    const char *rules = getenv("RULES");
    if (rules && !rulebook_add_text(&replay->rules, "RULES", rules, error))
        return false;
    replay->info.rules = &replay->rules;
    replay->codes.python = &replay->python;
    task_finder_init(&replay->finder, pid, &replay->info, &replay->codes, &replay->asyncio);
    if (python_locate(pid, &replay->process, &replay->python, error) != PYTHON_FOUND ||
        !threads_list(&replay->threads, &replay->python, &replay->tids) ||
        replay->threads.states.count != 1)
        return FAIL(error, "the target is no Python with one thread");
    replay->python.memory = &replay->history.memory;
    code_cache_init(&replay->codes, &replay->python);
    if (wants_native) {
        replay->helper = create_patient_helper();
        helper_tend(replay->helper, HOUR);
        replay->unwinder = unwinder_create(pid, replay->python.memory, replay->python.runtime,
                                           &replay->symbols, replay->helper);
    }
    return true;
}

int main(int argc, char **argv)
{
    helper_serve_if_asked(argv);
    static struct replay replay; // which keeps all that it allocates until the exit
    struct error error = {
        "usage: replay python|native SAMPLES SPEED[,SPEED]... PYTHON ARGUMENT..."};
    if (argc < 5)
        return log_failure(&error, EXIT_USAGE);
    stack_reader_init(&replay.reader);
    bool is_ready = history_capture(&replay.history, argv + 4, &error) &&
                    attach(&replay, text_equal(argv[1], "native"), &error);
    if (is_ready)
        print_every_moment(&replay);
    for (char *speed; is_ready && (speed = strsep(&argv[3], ","));)
        print_samples(&replay, strtoul(argv[2], NULL, 10), speed);
    history_fini(&replay.history);
    return is_ready ? EXIT_DONE : log_failure(&error, EXIT_FAILED);
}
