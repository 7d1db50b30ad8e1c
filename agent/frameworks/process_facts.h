// What the frameworks' files have to go on.
#pragma once

#include "common/buffer.h"
#include "frameworks/frameworks.h"

#define MAX_OPEN_FILES 512 // the marks are opened early, so their numbers are low

struct process_facts {
    pid_t pid;
    const struct python *python; // or null

    struct buffer arguments;  // each ends with a NUL
    struct buffer open_files; // the same, read on first use
    struct buffer variables;  // the same
    bool has_open_files, has_variables;
};

void process_facts_init(struct process_facts *facts, pid_t pid, const struct python *python);
void process_facts_fini(struct process_facts *facts);

// The first that matches a shell pattern, in which * also matches slashes; or null.
const char *process_facts_argument(const struct process_facts *facts, const char *pattern);
const char *process_facts_open_file(struct process_facts *facts, const char *pattern);
// The value of `NAME VALUE` or `NAME=VALUE`, or null.
const char *process_facts_option(const struct process_facts *facts, const char *name);
// Of the environment that it started with, or null.
const char *process_facts_variable(struct process_facts *facts, const char *name);

// The script or module that Python was told to run, or else the program; and the word after it.
const char *process_facts_entry_point(const struct process_facts *facts);
const char *process_facts_next_argument(const struct process_facts *facts, const char *argument);

// Each is true if it knows the process, and has then set its role.
bool multiprocessing_recognize(struct process_facts *facts, struct process_info *info);
bool ray_recognize(struct process_facts *facts, struct process_info *info);
bool dask_recognize(struct process_facts *facts, struct process_info *info);

void kubernetes_label(struct process_facts *facts, struct process_info *info,
                      const struct process_info *parents);

void kubernetes_name_job(struct process_info *info);
void dask_name_job(struct process_info *info);
