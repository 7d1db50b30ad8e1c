// A runtime's interpreters, their GILs, and their thread states.
#pragma once

#include "common/array.h"
#include "cpython/python.h"
#include "cpython/snapshot.h"
#include "os/tids.h"

#define MAX_THREAD_STATES 16384

struct gil {
    remote_address address;
    remote_address last_holder; // a thread state
    bool is_locked;
    uint64_t switches; // to another thread than the last holder
    uint64_t waiters;  // changes when a thread starts to wait
};

struct interpreter {
    remote_address address, first_thread;
    struct gil gil; // perhaps shared with others
    bool is_collecting;
    remote_address c_stack_slot, c_stack; // see find_borrowers()
};

// An OS thread has one of these for each interpreter that it has entered.
struct thread_state {
    remote_address address, previous, next;
    uint64_t pthread; // threading.get_ident()
    pid_t tid;        // as we know it; 0 if there is no such thread
    size_t interpreter;
};

struct threads {
    ARRAY(struct interpreter) interpreters; // newest first
    ARRAY(struct thread_state) states;
    bool is_partial; // a list changed while it was walked
    bool are_outdated;
    bool gil_stirred; // at the last peek: a GIL had changed hands or gained a waiter
    bool gil_locked;

    extents peeked_at;
    int32_t tid_in_pthread;
    size_t calibrated_on; // that many threads
};

void threads_fini(struct threads *threads);

// Lists everything anew. False if the runtime cannot be read.
MUST_CHECK bool threads_list(struct threads *threads, const struct python *python,
                             struct tids *tids);
// Reads the GILs, nearly always in one system call. False if there is none that can be read.
MUST_CHECK bool threads_peek(struct threads *threads, const struct python *python,
                             struct snapshot *snapshot);

// The copy must be whole.
struct gil gil_decode(const struct layout *layout, remote_address address, struct view copy);

size_t thread_state_size(const struct layout *layout); // as far as we read it
// Whether a fresh copy is still of the listed thread state, in the same place in the list.
bool thread_state_matches(const struct layout *layout, const struct thread_state *state,
                          struct view copy);
