// The selected processes that did not exit cleanly.
#pragma once

#include "query/profile.h"

#define MAX_DEATHS_LISTED 1000

struct deaths {
    death_list list;
    struct arena texts;
};

// Leaves out those of which nothing is known but that they ended outside any task.
void deaths_init(struct deaths *deaths, const struct profile *profile);
void deaths_fini(struct deaths *deaths);

// Among those that the profile has met.
MUST_CHECK bool deaths_find_process(const struct profile *profile, const struct death *death,
                                    uint32_t *index);

// Frameworks end their idle workers with signals, and users their programs with Ctrl-C.
bool death_is_alarming(const struct death *death);
// Append to `text`: "killed by SIGKILL"; the process and the time; and a sentence with both.
void death_describe_cause(const struct death *death, struct buffer *text);
void death_describe_process(const struct death *death, struct buffer *text);
void death_describe(const struct death *death, struct buffer *text);
