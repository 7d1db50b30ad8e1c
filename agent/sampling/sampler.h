// The node's one clock-driven job: discover processes, choose targets, and sample them all in one
// tick.
#pragma once

#include "counters/node_counters.h"
#include "cpython/stack/stack.h"
#include "discovery/discovery.h"
#include "sampling/budget.h"
#include "sampling/gpus.h"
#include "sampling/native_sampler.h"
#include "sampling/spans.h"

struct sampler {
    const struct clock *clock;
    struct discovery discovery;
    const Wire__Plan *plan;                       // null unless it is sampling
    bool ignores_gpus, shares_gpus, keeps_source; // the owner's
    uint64_t run;                                 // the last that it sampled for

    struct recorder recorder;
    struct stack_reader reader;
    struct native_scratch scratch;
    struct spans spans;
    struct node_counters counters;
    struct gpus gpus;
    struct error kernel_losses;
    int64_t next_counters_ns;
    int64_t oom_kills[2], next_oom_count_ns; // the machine's last two counts, the older first
    uint64_t stated_version;                 // of the discovery, as the targets' rows have it
    int64_t next_tick_ns, next_discovery_ns, eager_until_ns, next_fork_search_ns;
    bool has_activity; // in some target, lately
    struct budget budget;
    int64_t exempt_cpu_ns; // the owner's: what does not count against the budget
};

// It must not move afterwards. Finish it even on failure.
MUST_CHECK bool sampler_init(struct sampler *sampler, const struct clock *clock, struct scope scope,
                             struct batch_sink sink, struct error *error);
void sampler_fini(struct sampler *sampler);

// Starts, or else delivers what it holds and changes plans. The plan must last until the next, or
// the stop.
void sampler_start(struct sampler *sampler, const Wire__Plan *plan);
// Delivers what it holds. Discovery goes on, less often.
void sampler_stop(struct sampler *sampler);

void sampler_set_labels(struct sampler *sampler, const char *user_labels);
// Notes which processes have ended, while their exit status is still to be had.
void sampler_discover(struct sampler *sampler);
// Runs discovery more often for a moment, so that a short job is not missed.
void sampler_expect_processes(struct sampler *sampler);

// Does what is due, and returns the monotonic time at which to call again.
int64_t sampler_run(struct sampler *sampler);
