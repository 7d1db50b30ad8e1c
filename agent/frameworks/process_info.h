// A process's role, title and labels.
#pragma once

#include "cpython/dict.h"
#include "frameworks/command_line.h"
#include "model/labels.h"
#include "model/role.h"
#include "rules/rulebook.h"

struct process_info {
    const struct rulebook *rules;
    Wire__Role role;
    Wire__Role role_by_rules; // which is its role, unless it is Ray's or Dask's
    char title[96]; // a script, module or actor class; never an argument, which may be a secret
    char command[MAX_COMMAND_SIZE];
    struct labels labels;   // once known, they stay
    char task[256];         // that the whole process works for
    bool has_own_task;      // rather than an ancestor's
    bool is_root;           // it is the command that started its job
    bool starts_jobs;       // so its children are not part of its own
    bool has_started_agent; // a Ray worker that does so, and then exits

    // What it says of the node.
    bool is_head;
    unsigned gpus;
    char ray_dashboard[128];

    bool knows_environment;
    struct global_search ray_worker, globals[MAX_GLOBALS];
};

void process_info_set_title(struct process_info *info, const char *title);
// Takes at most `length` bytes of the value, and none if it is empty. True if that is news.
bool process_info_set_label(struct process_info *info, const char *key, const char *value,
                            size_t length);
