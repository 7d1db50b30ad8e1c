// The agent's side of the helper process, in which libunwind runs.
//
// Unwinding rules are a program that the target chooses, and libunwind trusts it: one wrong byte
// can make it index past its registers. So it runs where it can harm nothing, and sees only the
// capture and the pages of libraries that it asks for.
#pragma once

#include "common/map.h"
#include "native/helper_process.h"
#include "native/libraries.h"

#define HELPER_HANG_NS (2 * SECOND)

struct helper {
    struct capture *capture; // the only one that it can unwind
    int64_t patience_ns;     // for one stack; may be changed before the first helper_tend()
    struct error trouble;    // why a stack was last lost

    struct helper_process process;
    int capture_fd;
    struct helper_message message;
    uint64_t last_space;
    int64_t next_start_ns;
    int64_t deadline_ns;            // 0 unless it owes a message that we no longer wait for
    int64_t cpu_ns, earlier_cpu_ns; // of this process, and of those before it

    struct map strikes; // how often it has failed at an address, and in a library
    struct strike_keys {
        uint64_t address, library;
    } suspect; // the last that it asked about for this stack, or zeros
};

struct helper *helper_create(struct error *error); // null on failure
void helper_destroy(struct helper *helper);

// Before each round of stacks. Starts the process, or replaces one that has ended or hangs. It
// waits for a start for at most five times its patience.
void helper_tend(struct helper *helper, int64_t now_ns);
int64_t helper_cpu_ns(struct helper *helper);

// A name for a process's memory, for as long as its libraries stay where they are.
uint64_t helper_new_space(struct helper *helper);
// Null if the helper failed. The result lasts until the next call, and nothing in it can be
// trusted.
const struct walk *helper_walk(struct helper *helper, uint64_t space, struct libraries *libraries,
                               int64_t now_ns);
