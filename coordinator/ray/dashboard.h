// Asks Ray's dashboard for its tasks. It blocks, so it is for a thread of its own.
#pragma once

#include "model/ray_jobs.h"
#include "ray/reply.h"

#include <stdatomic.h>

struct dashboard {
    char url[512];
    char name[300]; // for messages; the URL may hold a password
    bool is_learned;
    bool is_trusted; // with Ray's token
};

// Takes what a user gave: a URL, or host:port.
MUST_CHECK bool dashboard_parse(const char *text, struct dashboard *dashboard, struct error *error);
// Takes what a process that calls itself a raylet says. Any process can, so the token goes only to
// an address of this machine. False if the address is none, or is another machine's loopback.
MUST_CHECK bool dashboard_learn(const char *text, bool is_from_this_machine,
                                struct dashboard *dashboard);

struct harvest {
    ray_tasks tasks;
    struct arena texts;
    int64_t total; // that Ray has known, some of them long ago
    bool has_gap;  // it may have left out some since `since_real_ns`
};

// Finish the harvest either way; it may hold a part.
MUST_CHECK bool dashboard_read(const struct dashboard *dashboard, const struct ray_jobs *jobs,
                               int64_t since_real_ns, atomic_bool *is_cancelled,
                               struct harvest *harvest, struct error *error);
void harvest_fini(struct harvest *harvest);
