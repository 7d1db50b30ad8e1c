// What the frameworks' files have to go on.
#pragma once

#include "common/buffer.h"
#include "frameworks/frameworks.h"

#define MAX_OPEN_FILES 512 // the marks are opened early, so their numbers are low

struct clues {
    pid_t pid;
    const struct python *python; // or null

    struct buffer arguments;  // each ends with a NUL
    struct buffer open_files; // the same, read on first use
    bool has_open_files;
};

void clues_init(struct clues *clues, pid_t pid, const struct python *python);
void clues_fini(struct clues *clues);

// The first that matches a shell pattern, in which * also matches slashes; or null.
const char *clues_argument(const struct clues *clues, const char *pattern);
const char *clues_open_file(struct clues *clues, const char *pattern);
// The value of `--name VALUE` or `--name=VALUE`, or null.
const char *clues_option(const struct clues *clues, const char *name);

// The script or module that Python was told to run, or else the program; and the word after it.
const char *clues_entry_point(const struct clues *clues);
const char *clues_next_argument(const struct clues *clues, const char *argument);

// Each is true if it knows the process, and has then set its role.
bool multiprocessing_recognize(struct clues *clues, struct purpose *purpose);
bool ray_recognize(struct clues *clues, struct purpose *purpose);
bool dask_recognize(struct clues *clues, struct purpose *purpose);

// These go with any role.
void launchers_label(struct clues *clues, struct purpose *purpose);
void metaflow_label(struct clues *clues, struct purpose *purpose);

void purpose_entitle(struct purpose *purpose, const char *title);
// Takes at most `length` bytes of the value, and none if it is empty.
void purpose_label(struct purpose *purpose, const char *key, const char *value, size_t length);
