// What the agent and its helper process say to each other. Both are the same program.
//
// The helper first sends HELLO. Then, for each request, it asks any number of questions, each of
// which gets an answer, and ends with FRAMES. The capture is in memory that the two share.
#pragma once

#include "native/shortcut.h"

#include <unistd.h>

#define HELPER_NAME "prof-unwinder"
#define HELPER_SOCKET STDIN_FILENO
#define HELPER_CAPTURE_FILE STDOUT_FILENO

#define MAX_NATIVE_FRAMES 1024

// From the agent.
struct request {
    uint64_t space; // the helper may keep what it learns of an address under this number
};

enum answer_outcome {
    ANSWER_FOUND,
    ANSWER_ABSENT,
    ANSWER_TOO_LATE, // the agent has stopped waiting for these frames
};

struct library_extent {
    remote_address start, end; // of all that the helper may read
    remote_address index;      // .eh_frame_hdr, or 0
};

struct answer {
    enum answer_outcome outcome;
    struct library_extent library;
    uint8_t page[PAGE_BYTES]; // sent only if it was asked for
};

// From the helper.
enum message_kind {
    MESSAGE_HELLO,
    MESSAGE_WHICH_LIBRARY,
    MESSAGE_READ_PAGE,
    MESSAGE_FRAMES,
};

struct question {
    remote_address code; // any address in the library's
    remote_address page;
};

struct walked_frame {
    remote_address address; // within the call, for all but a frame that was interrupted
    remote_address sp;
    remote_address function_start, function_end; // 0 if it has no rules
    uint64_t preserved[PRESERVED_COUNT];         // 0 where unknown
    struct shortcut shortcut;
};

// In place of an address, for a caller that is known only to have been there.
#define UNKNOWN_CALLER UINT64_C(1)

struct walk {
    uint8_t is_whole; // not a bool, which could not hold whatever a damaged helper sends
    size_t count;
    struct walked_frame frames[MAX_NATIVE_FRAMES]; // leaf first; the last may be in no library
};

// Only the part that is in use is sent.
struct helper_message {
    enum message_kind kind;
    union {
        int failure; // of HELLO: an errno, or 0
        struct question question;
        struct walk walk;
    };
};

static inline size_t helper_message_size(size_t frame_count)
{
    return offsetof(struct helper_message, walk.frames) + frame_count * sizeof(struct walked_frame);
}
