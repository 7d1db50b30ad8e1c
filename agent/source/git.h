// Which commit a file's work tree is at.
#pragma once

#include "os/as_target.h"

struct commit {
    char text[65]; // hexadecimal; empty for none
};

struct commit git_find_commit(const struct as_target *as_target, const char *path);
