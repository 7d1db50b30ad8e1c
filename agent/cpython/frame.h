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
    struct code *code;
    int32_t unit; // the instruction it is at; -1 before the first
    int32_t stack_depth;
    enum frame_owner owner;
    bool is_executing; // where the interpreter says so
};
typedef ARRAY(struct raw_frame) raw_frames;

// False if the bytes are no frame.
MUST_CHECK bool frame_decode(struct code_cache *codes, remote_address address, struct view bytes,
                             struct raw_frame *frame);

bool frame_has_started(const struct raw_frame *frame);
enum instruction_kind frame_instruction(const struct raw_frame *frame);
bool frame_can_have_callee(const struct raw_frame *frame);
uint32_t frame_line(const struct raw_frame *frame); // 0 if unknown
