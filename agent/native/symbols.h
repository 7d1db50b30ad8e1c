// The names of native functions. Processes that load the same file share its table.
#pragma once

#include "native/libraries.h"

// Zeroed is empty.
struct symbols {
    ARRAY(struct symbol_table *) tables; // the last used first
};

void symbols_fini(struct symbols *symbols);

// Replaces `name` with that of the function that holds `address`, or else starts at `start`. False
// if neither the library's file nor a debug file has one.
MUST_CHECK bool symbols_find(struct symbols *symbols, pid_t pid, const struct library *library,
                             remote_address address, remote_address start, struct buffer *name);
