// What a process that uses a GPU was doing in the last seconds, so that the driver's late and
// coarse readings can be charged to it.
#pragma once

#include "sampling/thread.h"

#define LEDGER_SIZE 512

struct ledger {
    struct charge entries[LEDGER_SIZE]; // a ring
    size_t count;                       // ever
};

// In each tick, after the threads' samples.
void ledger_note(struct ledger *ledger, const thread_list *threads, int64_t now_ns);
// After a change of segment. `from` holds the ids used so far.
void ledger_restate(struct ledger *ledger, const struct thread_context *context,
                    const struct dictionary *from);

// Shares the GPU's busy time out among the ticks of the reading.
void ledger_charge_use(const struct ledger *ledger, const struct reading *use,
                       struct encoder *encoder);
void ledger_charge_memory(const struct ledger *ledger, int64_t kib, int64_t at_ns,
                          struct encoder *encoder);
