// Joins the sampler to the uplink on one event loop.
#pragma once

#include "checkup/node_checkup.h"
#include "common/job.h"
#include "discovery/discovery.h"
#include "uplink/uplink_io.h"

#define DETECT_GPUS (-1)

struct agent_settings {
    struct endpoint coordinator;
    const char *token_file, *attach_socket; // or null
    struct uplink_settings uplink;
    struct checkup_settings checkup;
    struct scope scope;
    struct labels labels;
    int64_t gpus;
    int64_t patience_ns; // 0 for no end
    bool is_head;
    bool once, has_no_source, has_no_census;
    struct job job; // with no argv if there is none
};

// Returns the exit status.
int agent_run(const struct agent_settings *settings);
