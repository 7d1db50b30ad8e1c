#include "cpython/threads.h"

#include "common/map.h"

#define PTHREAD_SEARCH_SIZE 1024
#define C_STACK_REACH (256 * KIB) // less than a thread's stack, and more than most use
#define CALIBRATION_THREADS 4
#define STATES_PER_CALL 32

// glibc's; only a tie-break. On x86-64 the struct starts with what the thread pointer points to.
#ifdef __x86_64__
#define USUAL_TID_IN_PTHREAD 720
#else
#define USUAL_TID_IN_PTHREAD 208
#endif

struct state_copies {
    struct region regions[STATES_PER_CALL];
    uint8_t bytes[STATES_PER_CALL][MAX_THREAD_SIZE];
};

void threads_fini(struct threads *threads)
{
    array_fini(&threads->interpreters);
    array_fini(&threads->states);
    array_fini(&threads->peeked_at);
}

size_t thread_state_size(const struct layout *layout)
{
    return layout->thread_size +
           (layout->thread_asyncio_task == ABSENT ? 0 : layout->thread_asyncio_task + 8);
}

bool thread_state_matches(const struct layout *layout, const struct thread_state *state,
                          struct view copy)
{
    // Freeing a thread state overwrites its links.
    return copy.size && view_word(copy, layout->thread_previous) == state->previous &&
           view_word(copy, layout->thread_next) == state->next &&
           view_word(copy, layout->thread_pthread) == state->pthread;
}

// Copies the state at `address` and, in the same system call, those that followed it last time.
// Returns how many were copied.
static size_t copy_states(const struct python *python, const struct map *followers,
                          remote_address address, struct state_copies *copies)
{
    size_t count = 0;
    for (; address && count < STATES_PER_CALL; address = map_get(followers, address), count++)
        copies->regions[count] =
            (struct region){address, python->layout.thread_size, copies->bytes[count]};
    return python->memory->gather(python->memory, copies->regions, count);
}

// False if the list changed under the walk.
static bool list_states(struct threads *threads, const struct python *python,
                        const struct map *followers, size_t interpreter)
{
    const struct layout *layout = &python->layout;
    struct state_copies copies;
    size_t copied = 0, at = 0;
    remote_address previous = 0, address = threads->interpreters.items[interpreter].first_thread;
    while (address && threads->states.count < MAX_THREAD_STATES) {
        if (at == copied || copies.regions[at].address != address) {
            copied = copy_states(python, followers, address, &copies);
            at = 0;
        }
        struct view copy = {copies.bytes[at++], layout->thread_size};
        if (!copied || view_word(copy, layout->thread_previous) != previous)
            return false;
        struct thread_state state = {
            .address = address,
            .previous = previous,
            .next = view_word(copy, layout->thread_next),
            .pthread = view_word(copy, layout->thread_pthread),
            .tid = (pid_t)view_word(copy, layout->thread_tid),
            .interpreter = interpreter,
        };
        array_push(&threads->states, state);
        threads->are_outdated |= !state.pthread; // its thread has yet to start
        previous = address;
        address = state.next;
    }
    return true;
}

// Before 3.11 only the C library knows a thread's id. It is at the offset in the pthread struct at
// which the most threads each hold the id of a different thread.
static void calibrate(struct threads *threads, const struct python *python, const struct tids *tids)
{
    int32_t words[CALIBRATION_THREADS][PTHREAD_SEARCH_SIZE / 4];
    size_t count = 0, best = 0;
    array_each(state, &threads->states)
        if (count < CALIBRATION_THREADS)
            count += memory_read(python->memory, state->pthread, sizeof *words, words[count]);

    for (size_t at = 0; at < COUNT_OF(*words); at++) {
        size_t score = 0;
        for (size_t i = 0; i < count; i++)
            score += tids_translate(tids, words[i][at]) && (!i || words[i][at] != words[i - 1][at]);
        if (score > best || (score == best && at * 4 == USUAL_TID_IN_PTHREAD)) {
            threads->tid_in_pthread = (int32_t)at * 4;
            best = score;
        }
    }
    threads->calibrated_on = best;
}

static bool is_same_c_stack(remote_address a, remote_address b)
{
    return MAX(a, b) - MIN(a, b) < C_STACK_REACH;
}

// Until 3.12, any thread can run a subinterpreter with the thread state of the one that made it.
// The state then points into the C stack of the thread that has borrowed it, as that one's own
// does.
static void find_borrowers(struct threads *threads, const struct python *python)
{
    const struct layout *layout = &python->layout;
    size_t main = threads->interpreters.count - 1;
    array_each(state, &threads->states) {
        struct interpreter *interpreter = &threads->interpreters.items[state->interpreter];
        if (layout->thread_c_stack == ABSENT || state->interpreter == main || state->next)
            continue;
        interpreter->c_stack_slot = state->address + layout->thread_c_stack;
        interpreter->c_stack = memory_word(python->memory, interpreter->c_stack_slot);
        uint64_t nearest = C_STACK_REACH;
        for (const struct thread_state *own = array_last(&threads->states);
             own->interpreter == main; own--) {
            uint64_t distance =
                python_field(python, own->address, layout->thread_c_stack) - interpreter->c_stack;
            if (distance < nearest &&
                interpreter->c_stack - state->address >= (size_t)layout->thread_size) {
                nearest = distance;
                state->tid = own->tid;
            }
        }
    }
}

static void identify_threads(struct threads *threads, const struct python *python,
                             struct tids *tids)
{
    bool states_hold_ids = python->layout.thread_tid != ABSENT;
    tids_refresh(tids);
    if (!states_hold_ids && threads->calibrated_on < MIN(threads->states.count, 2))
        calibrate(threads, python, tids);
    array_each(state, &threads->states) {
        if (!states_hold_ids)
            state->tid = (pid_t)python_field(python, state->pthread, threads->tid_in_pthread);
        state->tid = tids_translate(tids, state->tid);
    }
    // A fork can leave the parent's id in the states of the thread that survives it, which is the
    // oldest.
    array_each(state, &threads->states)
        if (!state->tid && states_hold_ids &&
            state->pthread == array_last(&threads->states)->pthread)
            state->tid = tids->pid;
    find_borrowers(threads, python);
}

bool threads_list(struct threads *threads, const struct python *python, struct tids *tids)
{
    const struct layout *layout = &python->layout;
    remote_address address;
    if (!memory_read(python->memory, python->runtime + layout->runtime_interpreters, sizeof address,
                     &address))
        return false;

    struct map followers = {0};
    array_each(state, &threads->states)
        if (state->next)
            map_put(&followers, state->address, state->next);
    threads->interpreters.count = threads->states.count = 0;
    threads->are_outdated = threads->is_partial = false;
    while (address && threads->interpreters.count < MAX_INTERPRETERS) {
        struct interpreter interpreter = {
            .address = address,
            .first_thread = python_field(python, address, layout->interpreter_threads),
            .gil.address = layout->runtime_gil != ABSENT
                               ? python->runtime + layout->runtime_gil
                               : python_field(python, address, layout->interpreter_gil),
        };
        array_push(&threads->interpreters, interpreter);
        // An interpreter is listed before it has a GIL.
        if (!list_states(threads, python, &followers, threads->interpreters.count - 1) ||
            !interpreter.gil.address)
            threads->are_outdated = threads->is_partial = true;
        address = python_field(python, address, layout->interpreter_next);
    }
    map_fini(&followers);
    identify_threads(threads, python, tids);
    return true;
}

static remote_address collecting_flag(const struct python *python,
                                      const struct interpreter *interpreter)
{
    const struct layout *layout = &python->layout;
    remote_address gc = layout->runtime_gc != ABSENT
                            ? python->runtime + layout->runtime_gc
                            : interpreter->address + layout->interpreter_gc;
    return gc + layout->gc_collecting;
}

static uint64_t fetch_word(struct snapshot *snapshot, remote_address address)
{
    return view_word(snapshot_fetch(snapshot, address, sizeof(uint64_t), 0), 0);
}

struct gil gil_decode(const struct layout *layout, remote_address address, struct view copy)
{
    return (struct gil){
        .address = address,
        .last_holder = view_word(copy, layout->gil_holder),
        .is_locked = view_int(copy, layout->gil_locked) > 0,
        .switches = view_word(copy, layout->gil_switches),
        .waiters = hash_bytes(0, copy.bytes + layout->gil_condition, layout->gil_condition_size),
    };
}

static bool peek_at(struct threads *threads, const struct python *python, struct snapshot *snapshot,
                    struct interpreter *interpreter)
{
    const struct layout *layout = &python->layout;
    struct view copy = snapshot_fetch(snapshot, interpreter->gil.address, layout->gil_size, 0);
    if (!copy.size)
        return !interpreter->gil.address;
    struct gil gil = gil_decode(layout, interpreter->gil.address, copy);
    bool is_stirred =
        gil.switches != interpreter->gil.switches || gil.waiters != interpreter->gil.waiters;
    interpreter->gil = gil;
    threads->gil_stirred |= is_stirred;
    threads->gil_locked |= gil.is_locked;

    // A new thread matters only once it wants the GIL. One that enters another interpreter may have
    // it already.
    if (is_stirred || layout->is_free_threaded || threads->interpreters.count > 1)
        threads->are_outdated |=
            fetch_word(snapshot, interpreter->address + layout->interpreter_threads) !=
            interpreter->first_thread;
    if (interpreter->c_stack_slot)
        threads->are_outdated |=
            !is_same_c_stack(fetch_word(snapshot, interpreter->c_stack_slot), interpreter->c_stack);
    interpreter->is_collecting =
        (gil.is_locked || layout->is_free_threaded) &&
        view_int(snapshot_fetch(snapshot, collecting_flag(python, interpreter), 4, 0), 0);
    return true;
}

bool threads_peek(struct threads *threads, const struct python *python, struct snapshot *snapshot)
{
    snapshot_begin(snapshot, python->memory);
    snapshot_add_likely(snapshot, &threads->peeked_at);
    snapshot_take(snapshot);
    threads->gil_stirred = threads->gil_locked = false;
    array_each(interpreter, &threads->interpreters)
        if (!peek_at(threads, python, snapshot, interpreter))
            return false;
    threads->are_outdated |=
        threads->interpreters.count &&
        fetch_word(snapshot, python->runtime + python->layout.runtime_interpreters) !=
            threads->interpreters.items->address;
    snapshot_remember(snapshot, &threads->peeked_at);
    return threads->interpreters.count;
}
