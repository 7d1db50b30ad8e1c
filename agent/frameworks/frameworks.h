// What a process is for, told from outside. A new framework is one file, and one row in
// frameworks.c.
#pragma once

#include "frameworks/process_info.h"

// Updates `info`, which starts zeroed. `python` is null unless the process has a readable one.
// `parents` is of its nearest ancestor that was recognized, or null.
void process_info_update(struct process_info *info, pid_t pid, const struct python *python,
                         const struct process_info *parents);

// Whether a program of this name is worth listing although it is not Python.
bool frameworks_know_program(const char *name);
