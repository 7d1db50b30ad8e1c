// Runs a program, and waits for what it prints.
#pragma once

#include "common/buffer.h"

struct capture {
    // Set these, and zero the rest.
    size_t max_bytes; // of its output
    int64_t max_ns;
    _Atomic bool is_cancelled; // by any thread

    struct buffer output, messages;
    int status; // as a shell gives it
};

// Fails, having killed it, past either limit. Finish the capture either way.
MUST_CHECK bool capture_run(struct capture *capture, const char *const argv[],
                            char *const environment[], struct error *error);
void capture_fini(struct capture *capture);
