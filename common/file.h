#pragma once

#include "common/buffer.h"

#include <limits.h>
#include <stdio.h>

// Replaces `contents` with the file's first `limit` bytes. Sets errno on failure.
MUST_CHECK bool file_read(const char *path, size_t limit, struct buffer *contents);
MUST_CHECK bool file_read_all(int fd, size_t limit, struct buffer *contents);

// Opens it for reading only if it is a regular file: merely opening a pipe or a device can have
// effects. Else -1.
int file_open_regular(int folder_fd, const char *path);

// A file with no name that stays off the disk, and is closed on exec; else -1.
int file_create_in_memory(const char *purpose);

// Like `mkdir -p`; what it creates is private to the user.
MUST_CHECK bool folder_create(const char *path, struct error *error);
// The same for a folder that is to be ours alone. One that exists must be empty, and becomes
// private.
MUST_CHECK bool folder_claim(const char *path, struct error *error);

MUST_CHECK bool path_join(const char *folder, const char *name, char path[PATH_MAX],
                          struct error *error);
const char *path_basename(const char *path);
void path_beside_program(const char *name, char path[PATH_MAX]); // this one

// If a signal such as Ctrl-C ends the program before the next call. The list ends with null, or is.
void files_remove_if_interrupted(const char *const *paths);

// A file that appears under its name only once it is whole, and is private to the user. Pipes,
// devices and links are written in place. A null path or "-" is stdout. It must not move.
struct output {
    FILE *stream;
    const char *path; // the caller's
    char temporary[PATH_MAX];
    const char *unfinished[2];
};

MUST_CHECK bool output_open(const char *path, struct output *output, struct error *error);
// Keeps the file if `whole`. False if it was not, or if any write failed.
MUST_CHECK bool output_close(struct output *output, bool whole, struct error *error);
