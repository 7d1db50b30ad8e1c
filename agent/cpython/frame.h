// One frame, as a copy of its bytes gives it.
#pragma once

#include "cpython/code.h"

#define UNKNOWN_UNIT INT32_MIN

enum frame_owner {
    OWNER_THREAD,
    OWNER_GENERATOR,
    OWNER_SHIM, // stands for a call from C, and has no code
};

struct raw_frame {
    remote_address address, previous;
    remote_address generator; // the object that owns it
    remote_address function;  // from 3.11
    struct code *code;
    remote_address instructions; // where those that it runs start
    int32_t unit;                // the instruction it is at; -1 before the first
    int32_t stack_depth;
    enum frame_owner owner;
    bool is_executing, is_entry; // where the interpreter says so
};
typedef ARRAY(struct raw_frame) raw_frames;

void raw_frames_swap(raw_frames *a, raw_frames *b);
void raw_frames_reverse(raw_frames *frames);
bool raw_frames_include(const raw_frames *frames, remote_address address);

// The object that a word of a frame refers to.
remote_address frame_untag(const struct layout *layout, uint64_t reference);
remote_address frame_code_address(const struct layout *layout, struct view bytes);
// From 3.11: the part of a frame's copy that has the values that may be in use.
struct view frame_values(const struct layout *layout, const struct raw_frame *frame,
                         struct view bytes);
// Whether a frame's copy shows it in the middle of a call to `callee`, with no C between them.
bool frame_is_calling(const struct layout *layout, const struct raw_frame *frame, struct view bytes,
                      const struct raw_frame *callee);
// What a generator's copy says that it is waiting for, taken for another: that one's frame, or 0.
remote_address frame_awaited(const struct layout *layout, const struct raw_frame *frame,
                             struct view bytes);
// Whether a copy of a value stack refers to `object`, which may be 0.
bool frame_values_include(const struct layout *layout, struct view values, remote_address object);
// False if the bytes are no frame.
MUST_CHECK bool frame_decode(struct code_cache *codes, remote_address address, struct view bytes,
                             struct raw_frame *frame);
// From 3.14 a generator that has ended names no code. It still points into it, which will do for
// code that has been seen to run.
MUST_CHECK bool frame_decode_ended(const struct code_cache *codes, remote_address address,
                                   struct view bytes, struct raw_frame *frame);

// Outside the chunk, a shim or a generator that has been partly overwritten can pass for an
// ordinary frame.
bool frame_is_remnant(const struct raw_frame *frame);
// Whether C code called it, and not the interpreter's loop. `caller` may be null.
bool frame_is_entry(const struct layout *layout, const struct raw_frame *frame,
                    const struct raw_frame *caller);
bool frame_has_started(const struct raw_frame *frame);
enum instruction_kind frame_instruction(const struct raw_frame *frame);
bool frame_is_at_start(const struct raw_frame *frame); // or before it
bool frame_is_at_exit(const struct raw_frame *frame);
bool frame_can_have_callee(const struct raw_frame *frame);
// Finalizers, signal handlers and __next__ methods make the unlikely true, but a frame that has
// moved on since its callee was read is the usual cause.
bool frame_is_likely_caller(const struct raw_frame *frame, const struct raw_frame *callee);
// Whether its instruction has been seen to resume a generator, or looks as if it would.
bool frame_resumes_generators(const struct raw_frame *frame);
void frame_note_resumption(const struct raw_frame *frame);
uint32_t frame_line(const struct raw_frame *frame); // 0 if unknown

// Reads it again. False if the call has ended, unless another like it has begun in its place.
bool frame_check_running(const struct python *python, const struct raw_frame *frame);

#define NO_LOCAL (-1)
// The number of the local variable with this ASCII name. It scans, so keep the result.
int32_t frame_find_local(const struct python *python, const struct raw_frame *frame,
                         const char *name);
// The variable's value as it is now, which is later than the frame's copy; 0 if it has none, or
// the call has ended.
remote_address frame_read_local(const struct python *python, const struct raw_frame *frame,
                                int32_t number);

// If it is in a call such as `x.name()`, with no arguments: the name, a str. Otherwise 0.
remote_address frame_called_method(const struct python *python, const struct raw_frame *frame);
