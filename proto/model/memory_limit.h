// A limit on memory that a framework or scheduler enforces, and that the kernel knows nothing of.
// A rule states one in a label whose key starts with ".memory.":
//
//     SCOPE, SIZE, SHARE, NAME, KILLER
//
// SIZE is in bytes, or MiB before an "M", and may go on with "*COUNT". That of a node is ignored.
// The kill comes at SHARE of it; without a number there, none does.
#pragma once

#include "model/labels.h"

struct memory_limit {
    enum memory_scope {
        LIMIT_OF_A_PROCESS,
        LIMIT_OF_A_JOB, // on one node
        LIMIT_OF_A_NODE,
    } scope;
    int64_t kib;
    double share;
    char name[64], killer[64];
};

// Finds the next in a process's labels. False at the end.
bool memory_limit_next(const char **cursor, struct memory_limit *limit);
// The lowest that is not the node's; one of 0 KiB if there is none.
struct memory_limit memory_limit_find(const char *labels);
