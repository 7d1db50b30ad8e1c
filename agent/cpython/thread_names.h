// The names that the threading module gives threads.
#pragma once

#include "common/buffer.h"
#include "common/map.h"
#include "cpython/dict.h"

struct thread_names {
    struct global_search active;
    struct map objects; // by threading.get_ident()
};

void thread_names_fini(struct thread_names *names);

// Reads which Thread object each thread has.
void thread_names_refresh(struct thread_names *names, const struct python *python);
// Appends the name. False for a thread that threading did not know at the last refresh.
MUST_CHECK bool thread_names_read(const struct thread_names *names, const struct python *python,
                                  uint64_t pthread, struct buffer *name);
