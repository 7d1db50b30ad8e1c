// A folder for one test.
#pragma once

struct scratch {
    char path[32];
};

struct scratch scratch_create(void);
void scratch_remove(const struct scratch *scratch);
