// Which functions have been proven to call which, and from where.
#pragma once

#include "cpython/frame.h"

// A null caller stands for the root of a stack. `site` is the instruction that last made the call,
// or UNKNOWN_UNIT. Where either is a coroutine, a caller that made few of the callee's proven calls
// does not count.
bool known_calls_find(const struct code_cache *codes, const struct raw_frame *caller,
                      const struct raw_frame *callee, int32_t *site);
void known_calls_add(struct code_cache *codes, const struct raw_frame *caller,
                     const struct raw_frame *callee);

// The same for a generator and its caller's caller.
bool known_calls_have_context(const struct code_cache *codes, const struct raw_frame *context,
                              const struct raw_frame *generator);
void known_calls_add_context(struct code_cache *codes, const struct raw_frame *context,
                             const struct raw_frame *generator);

// Whether `caller` is at an instruction that may be making the call. Once a loop is known to make
// it, only a loop will do.
bool known_calls_allow(const struct code_cache *codes, const struct raw_frame *caller,
                       const struct raw_frame *callee);
