// What the programs' event loops have in common.
#pragma once

#include <uv.h>

// Closes every handle still open, and then the loop. Their memory must last until it returns.
void loop_finish(uv_loop_t *loop);

// Starts a handle for SIGINT and one for SIGTERM, with `data` as their data, and unblocks both.
void loop_catch_interrupts(uv_loop_t *loop, uv_signal_t handles[2], uv_signal_cb callback,
                           void *data);
void loop_catch_children(uv_loop_t *loop, uv_signal_t *handle, uv_signal_cb callback, void *data);

// Allows as many descriptors as the system does.
void raise_file_limit(void);
