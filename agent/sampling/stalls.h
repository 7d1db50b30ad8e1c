// Tells the coordinator when to look for a hang, which is too costly to do all the time.
#pragma once

#include "sampling/thread.h"

// One for each process. Zeroed is ready.
struct stall_watch {
    int64_t next_look_ns;
    int64_t since_ns;       // of the stall that it last told of; or 0
    int64_t next_notice_ns; // about that one
};

// Also has the trainers give up the steps that they have held for too long.
void stall_watch_look(struct stall_watch *watch, const thread_list *threads,
                      struct thread_context *context);
