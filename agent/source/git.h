// Which commit a file's work tree is at.
#pragma once

#include "os/guest.h"

struct commit {
    char text[65]; // hexadecimal; empty for none
};

struct commit git_find_commit(const struct guest *guest, const char *path);
