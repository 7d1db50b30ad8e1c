// What the programs' event loops have in common.
#pragma once

#include <sys/resource.h>
#include <uv.h>

// Closes every handle still open, and then the loop. Their memory must last until it returns.
void loop_finish(uv_loop_t *loop);

// Allows as many descriptors as the system does, and returns the limit that held before.
struct rlimit raise_file_limit(void);
