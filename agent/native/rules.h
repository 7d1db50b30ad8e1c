// libunwind, over a capture. It reads a library's call frame information from the process's memory,
// so it needs no file. We keep the rule that it finds for each address: its own cache is small, and
// costs two system calls a frame.
#pragma once

#include "common/map.h"
#include "native/capture.h"
#include "native/libraries.h"

// How to get from one place in a function to its caller.
struct rule {
    remote_address function_start, function_end;
    void *state; // null if there is none; the caller frees it
};

struct rules *rules_create(struct libraries *libraries);
void rules_destroy(struct rules *rules);
void rules_forget_memory(struct rules *rules);

struct rule rules_find(struct rules *rules, remote_address address);

enum step_outcome {
    STEP_CALLER,
    STEP_ROOT,
    STEP_LOST,
};

// A walk from the capture's leaf. One runs at a time.
MUST_CHECK bool rules_begin(struct rules *rules, const struct capture *capture);
uint64_t rules_read_register(struct rules *rules, int number); // 0 if unknown
enum step_outcome rules_step(struct rules *rules, const struct rule *rule);
