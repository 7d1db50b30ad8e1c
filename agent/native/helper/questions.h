// What the helper learns of a target's libraries, by asking the agent.
#pragma once

#include "common/map.h"
#include "native/messages.h"

#define CACHED_PAGES 256

struct questions {
    uint64_t space;
    bool is_too_late;
    size_t unanswered; // so far; what was worked out meanwhile may be wrong
    struct cached_page {
        uint64_t space;
        remote_address address;
        uint8_t bytes[PAGE_BYTES];
    } pages[CACHED_PAGES]; // replaced in turn
    size_t pages_read;
    struct map by_address;
};

void questions_begin(struct questions *questions, uint64_t space);

// False if `code` is in no library.
MUST_CHECK bool questions_find_library(struct questions *questions, remote_address code,
                                       struct library_extent *library);
// Our copy of an address in the library that holds `code`, up to the end of its page; or null. What
// is written there stays for as long as the page is cached.
uint8_t *questions_find_copy(struct questions *questions, remote_address code,
                             remote_address address);
