// libunwind: the rule that leads from an address to its caller, and following it on a capture.
#pragma once

#include "native/messages.h"

struct registers {
    uint64_t values[REGISTER_COUNT]; // 0 where unknown
    uint64_t known;                  // a bit for each
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && registers->known >> number & 1;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}

struct rule {
    uint64_t space;
    remote_address address;
    struct library_extent library;
    remote_address function_start, function_end; // 0 if the library has no rule for the address
    bool is_signal_return;                       // so its caller was interrupted, and made no call
    void *state;                                 // libunwind's, or null
};

enum step_outcome {
    STEP_CALLER,
    STEP_ROOT,
    STEP_LOST,
    STEP_LACKS_FRAME_POINTER,
    STEP_LACKS_LINK_REGISTER,
};

struct step {
    struct registers caller;
    remote_address frame_record; // where the caller's frame pointer was saved, or 0
};

// Null on failure. It lasts as long as the process.
struct rules *rules_create(void);
// For each stack. Rules last until the next.
void rules_begin(struct rules *rules, uint64_t space, const struct capture *capture);

// Null if the address is in no library.
const struct rule *rules_find(struct rules *rules, remote_address address);
// It never reads the stack beyond the copy, which has changed since.
enum step_outcome rules_follow(struct rules *rules, const struct rule *rule,
                               const struct registers *callee, struct step *step);
// The words that a function starts with; as many as can be read.
struct view rules_read_prologue(struct rules *rules, const struct rule *rule, uint64_t *words,
                                size_t count);
