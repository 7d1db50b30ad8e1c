// nng's asynchronous operations end on its own threads. These end on a libuv loop instead.
#pragma once

#include "common/base.h"

#include <nng/nng.h>
#include <uv.h>

struct mailbox;

struct mailbox *mailbox_create(uv_loop_t *loop); // null, with errno, if no descriptor is left
// Finish its operations first. The loop must run once more to free the memory.
void mailbox_destroy(struct mailbox *mailbox);

struct operation {
    nng_aio *aio;
    bool is_pending;

    struct mailbox *mailbox;
    void (*ended)(void *context, int status);
    void *context;
};

// It must not move afterwards.
void operation_init(struct operation *operation, struct mailbox *mailbox,
                    void (*ended)(void *context, int status), void *context);
// Waits for it, so first close its stream, dialer or listener. One that is pending may be finished
// only just before its mailbox.
void operation_fini(struct operation *operation);

// Returns what to hand to nng. `bytes` may be null.
nng_aio *operation_begin(struct operation *operation, void *bytes, size_t size);

// Finishes one that dials or accepts, and frees a stream that it has got but not yet delivered.
void operation_abandon_stream(struct operation *operation);
