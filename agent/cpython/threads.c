#include "cpython/threads.h"

#include "common/map.h"

#define PTHREAD_SEARCH_SIZE 1024
#define USUAL_TID_IN_PTHREAD 720 // glibc on x86-64; only a tie-break
#define CALIBRATION_THREADS 4

void threads_fini(struct threads *threads)
{
    array_fini(&threads->interpreters);
    array_fini(&threads->states);
    array_fini(&threads->regions);
}

bool thread_state_matches(const struct layout *layout, const struct thread_state *state,
                          struct view copy)
{
    // Freeing a thread state overwrites its links.
    return copy.size && view_word(copy, layout->thread_previous) == state->previous &&
           view_word(copy, layout->thread_next) == state->next &&
           view_word(copy, layout->thread_pthread) == state->pthread;
}

// False if the list changed under the walk.
static bool list_states(struct threads *threads, const struct python *python, size_t interpreter)
{
    const struct layout *layout = &python->layout;
    remote_address previous = 0, address = threads->interpreters.items[interpreter].first_thread;
    while (address && threads->states.count < MAX_THREAD_STATES) {
        uint8_t bytes[MAX_THREAD_SIZE];
        struct view copy = {bytes, layout->thread_size};
        if (!memory_read(python->memory, address, copy.size, bytes) ||
            view_word(copy, layout->thread_previous) != previous)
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
        // Early 3.11 leaves the parent's id in the thread that survives a fork, which is the
        // oldest.
        if (!state->tid && states_hold_ids && state == array_last(&threads->states))
            state->tid = tids->pid;
    }
}

bool threads_list(struct threads *threads, const struct python *python, struct tids *tids)
{
    const struct layout *layout = &python->layout;
    remote_address address;
    if (!memory_read(python->memory, python->runtime + layout->runtime_interpreters, sizeof address,
                     &address))
        return false;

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
        if (!list_states(threads, python, threads->interpreters.count - 1) ||
            !interpreter.gil.address)
            threads->are_outdated = threads->is_partial = true;
        address = python_field(python, address, layout->interpreter_next);
    }
    identify_threads(threads, python, tids);
    return true;
}

static void plan_glance(struct threads *threads, const struct python *python, bool thorough,
                        remote_address *newest)
{
    const struct layout *layout = &python->layout;
    threads->regions.count = 0;
    if (thorough)
        array_push(&threads->regions,
                   (struct region){python->runtime + layout->runtime_interpreters, 8, newest});
    array_each(it, &threads->interpreters) {
        remote_address gc = layout->runtime_gc != ABSENT ? python->runtime + layout->runtime_gc
                                                         : it->address + layout->interpreter_gc;
        it->first_thread_copy = it->first_thread;
        it->collecting_copy = 0;
        if (thorough) {
            array_push(&threads->regions, (struct region){it->address + layout->interpreter_threads,
                                                          8, &it->first_thread_copy});
            array_push(&threads->regions,
                       (struct region){gc + layout->gc_collecting, 4, &it->collecting_copy});
        }
        if (it->gil.address)
            array_push(&threads->regions,
                       (struct region){it->gil.address, layout->gil_size, it->gil_copy});
    }
}

bool threads_glance(struct threads *threads, const struct python *python, bool thorough)
{
    const struct layout *layout = &python->layout;
    remote_address listed = threads->interpreters.count ? threads->interpreters.items->address : 0;
    remote_address newest = listed;
    plan_glance(threads, python, thorough || !listed, &newest);
    if (python->memory->gather(python->memory, threads->regions.items, threads->regions.count) !=
        threads->regions.count)
        return false;

    threads->are_outdated |= newest != listed;
    threads->gil_stirred = false;
    array_each(it, &threads->interpreters) {
        struct view copy = {it->gil_copy, layout->gil_size};
        struct gil gil = {
            .address = it->gil.address,
            .last_holder = view_word(copy, layout->gil_holder),
            .is_locked = view_int(copy, layout->gil_locked) > 0,
            .switches = view_word(copy, layout->gil_switches),
            .waiters =
                hash_bytes(0, copy.bytes + layout->gil_condition, layout->gil_condition_size),
        };
        threads->gil_stirred |= gil.switches != it->gil.switches || gil.waiters != it->gil.waiters;
        threads->are_outdated |= it->first_thread_copy != it->first_thread;
        it->gil = gil;
        it->is_collecting = it->collecting_copy;
    }
    return true;
}
