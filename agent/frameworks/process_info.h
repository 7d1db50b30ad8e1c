// A process's role, title and labels.
#pragma once

#include "cpython/dict.h"
#include "frameworks/command_line.h"
#include "model/labels.h"
#include "model/role.h"

struct process_info {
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

void process_info_set_title(struct process_info *info, const char *title);
// Takes at most `length` bytes of the value, and none if it is empty.
void process_info_set_label(struct process_info *info, const char *key, const char *value,
                            size_t length);
