// One thread state's stack, read while the thread runs.
//
// A system call takes about 2 us, and a Python call often far less. So the stack changes while we
// read it, and frames from different moments can add up to a stack that never was. Three rules keep
// the result true:
//
//   1. The first read is the sample. Later reads only fill it in. To take a new sample when the
//      first is hard to confirm would favour slow functions.
//   2. A caller is joined to a callee only on evidence that it made that call.
//   3. What cannot be confirmed is marked as a gap, and a line that was missed is 0.
//
// Where calls are so short that this often fails, the sampler has the thread wait instead (see
// sampling/core_reader.h). Then still_stack needs none of it.
//
// There are two layouts, and a reader for each. Calls run down this table, never up.
//
//   From 3.11, frames lie in a chunk              Before 3.11, each is an object on the heap
//   chunk_stack   takes the sample                heap_stack     takes the sample
//   stack_link    adds frames outside the chunk   frame_confirm  waits to see one call
//   link_follow   goes from callee to caller      heap_chain     follows callers
//   call_find     proposes a caller
//   call_confirm  weighs the evidence for it
//   link          what those four share
//   await_chain   finds suspended coroutines
//   known_calls   remembers proven calls
//   sightings     copies frames outside the chunk
//   look          compares a copy with the sample
//   chunk         finds the live frames in a copy
//   walk          what both readers share
#pragma once

#include "cpython/stack/reader.h"

void stack_reader_init(struct stack_reader *reader);
void stack_reader_fini(struct stack_reader *reader);
void stack_cache_fini(struct stack_cache *cache);

// Leaves the result in the reader. A thread that is not expected to run meanwhile is cheaper to
// read. False if the thread state is gone, or has moved in its list.
MUST_CHECK bool stack_read(struct stack_reader *reader, struct code_cache *codes,
                           const struct thread_state *state, struct stack_cache *cache,
                           bool may_run);
// The same for a thread that does not run meanwhile, which the caller must check afterwards.
// Unless it is blocked, it may be between any two instructions.
MUST_CHECK bool stack_read_still(struct stack_reader *reader, struct code_cache *codes,
                                 const struct thread_state *state, bool is_blocked);
// The same from a copy that was taken earlier.
void stack_decode_still(struct stack_reader *reader, struct code_cache *codes,
                        const struct still_stack *stack, bool is_blocked);
