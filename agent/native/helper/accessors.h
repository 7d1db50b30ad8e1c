// What libunwind sees: a capture, some registers, and one library.
#pragma once

#include "native/helper/questions.h"

#include <libunwind.h>

struct registers {
    uint64_t values[REGISTER_COUNT]; // 0 where unknown
    uint64_t known;                  // a bit for each
};

#define REGISTER_BIT(number) (UINT64_C(1) << (number))

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && registers->known & REGISTER_BIT(number);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= REGISTER_BIT(number);
}

// An address, and the library that holds it.
struct code_place {
    remote_address address;
    struct library_extent library;
};

struct accessors {
    unw_addr_space_t space;
    struct questions questions;
    const struct capture *capture; // with none, every word of the stack is 1

    // Of the last cursor.
    const struct code_place *place;
    const struct registers *registers;
    size_t reads_left;
    struct accesses {
        uint64_t registers;                // a bit for each that was asked for
        size_t stack_words, library_words; // outside the capture
        remote_address last_address;
        remote_address function_start, function_end; // if it found one
    } accesses;
};

MUST_CHECK bool accessors_init(struct accessors *accessors);

// The arguments must last for as long as the cursor is used. It fails after `max_reads` words.
MUST_CHECK bool accessors_start_cursor(struct accessors *accessors, const struct code_place *place,
                                       const struct registers *registers, size_t max_reads,
                                       unw_cursor_t *cursor);

// As questions_find_copy(), but only within the place's library.
uint8_t *accessors_find_copy(struct accessors *accessors, const struct code_place *place,
                             remote_address address);
MUST_CHECK bool accessors_read_library(struct accessors *accessors, const struct code_place *place,
                                       remote_address address, uint64_t *word);
