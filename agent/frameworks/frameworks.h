// What a process is for, told from outside. A new framework is one file, and one row in
// frameworks.c.
#pragma once

#include "cpython/dict.h"
#include "proto/role.h"

struct purpose {
    Wire__Role role;
    char title[96]; // a script, module or actor class; never an argument, which may be a secret
    bool is_head;
    unsigned gpus; // that it says the node has

    struct global_search ray_worker;
};

// Updates `purpose`, which starts zeroed. `python` is null unless the process has a readable one.
void purpose_update(struct purpose *purpose, pid_t pid, const struct python *python);

// Whether a program of this name is worth listing although it is not Python.
bool frameworks_know_program(const char *name);
