// What the helper learns of a target's libraries, by asking the agent.
#pragma once

#include "native/messages.h"

#define CACHED_PAGES 256

struct questions {
    uint64_t space;
    bool is_too_late;
    size_t unanswered; // so far; what was worked out meanwhile may be wrong
    struct cached_page {
        uint64_t space;
        remote_address address;
        uint64_t words[PAGE_BYTES / sizeof(uint64_t)];
    } pages[CACHED_PAGES];
};

void questions_begin(struct questions *questions, uint64_t space);

// False if `code` is in no library.
MUST_CHECK bool questions_find_library(struct questions *questions, remote_address code,
                                       struct library_extent *library);
// An aligned word, of the library that holds `code`.
MUST_CHECK bool questions_read_word(struct questions *questions, remote_address code,
                                    remote_address address, uint64_t *word);
