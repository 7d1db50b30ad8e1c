// What a process is for, and whose job it is part of, told from outside.
#pragma once

#include "frameworks/process_info.h"

// For a new process. `parents` is of its nearest ancestor that was recognized, or null.
void process_info_init(struct process_info *info, const struct rulebook *rules, pid_t pid,
                       pid_t parent, const struct process_info *parents);
// `python` is null unless the process has a readable one.
void process_info_update(struct process_info *info, pid_t pid, const struct python *python,
                         const struct process_info *parents);

// Whether a program of this name may be worth listing although it is not Python.
bool frameworks_know_program(const struct rulebook *rules, const char *name);
