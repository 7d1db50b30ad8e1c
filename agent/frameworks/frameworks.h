// What a process is for, told from outside. A new framework is one file, and one row in
// frameworks.c.
#pragma once

#include "cpython/dict.h"
#include "frameworks/command_line.h"
#include "proto/labels.h"
#include "proto/role.h"

struct purpose {
    Wire__Role role;
    char title[96]; // a script, module or actor class; never an argument, which may be a secret
    char command[MAX_COMMAND_SIZE];
    struct labels labels;   // once known, they stay
    char task[256];         // that the whole process works for
    bool has_own_task;      // rather than an ancestor's
    bool has_started_agent; // a Ray worker that does so, and then exits

    // What it says of the node.
    bool is_head;
    unsigned gpus;
    char ray_dashboard[128];

    bool knows_environment;
    struct global_search ray_worker, metaflow_current;
};

// Updates `purpose`, which starts zeroed. `python` is null unless the process has a readable one.
// `parents` is of its nearest ancestor that has a purpose, or null.
void purpose_update(struct purpose *purpose, pid_t pid, const struct python *python,
                    const struct purpose *parents);

// Whether a program of this name is worth listing although it is not Python.
bool frameworks_know_program(const char *name);
