// What the commands that read a run have in common.
#pragma once

#include "query/metrics.h"
#include "query/profile.h"

#define STATE_NOT_GIVEN (-1)

struct reader_flags {
    const char *run;
    struct selection selection;
    int state; // an index into state_choices
};
#define READER_FLAGS_INIT                                        \
    {                                                            \
        .selection = SELECT_EVERYTHING, .state = STATE_NOT_GIVEN \
    }

extern const char *const state_choices[];
unsigned states_of_choice(int choice);    // 0 if not given
const char *name_states(unsigned states); // those of some choice

// clang-format off
#define SELECTOR_OPTIONS(flags, state_help)                                                       \
    {"node", .value_name = "NAME", .texts = &(flags)->selection.nodes,                            \
     .never_from_environment = true, .help = "only this node, or shell pattern; repeatable"},     \
    {"pid", .value_name = "PID", .integers = &(flags)->selection.pids, .min = 1, .max = INT32_MAX,\
     .never_from_environment = true, .help = "only this process; repeatable"},                    \
    {"label", .value_name = "KEY=VALUE", .texts = &(flags)->selection.labels,                     \
     .never_from_environment = true, .help = "only processes with this label; repeatable"},       \
    {"where", .value_name = "NAME=GLOB", .texts = &(flags)->selection.conditions,                 \
     .never_from_environment = true, .help = "only this role, state, own-line or package; repeatable"}, \
    {"task", .value_name = "GLOB", .text = &(flags)->selection.task,                              \
     .never_from_environment = true, .help = "only tasks whose key or group matches"},                     \
    {"from", .value_name = "T", .duration_ns = &(flags)->selection.from_ns,                       \
     .never_from_environment = true, .help = "only from T after the run's start"},                \
    {"to", .value_name = "T", .duration_ns = &(flags)->selection.to_ns,                           \
     .never_from_environment = true, .help = "only until T after it"},                            \
    {"state", .value_name = "STATE", .choice = &(flags)->state, .choices = state_choices,         \
     .never_from_environment = true, .help = (state_help)}

#define METRIC_OPTION(metric)                                                                     \
    {"metric", .value_name = "METRIC", .choice = (metric), .choices = metric_names,               \
     .never_from_environment = true, .help = "time, the growth of memory, or GPU time"}
// clang-format on

typedef bool profile_reader(struct profile *profile, void *context, struct error *error);

// For a reader to which --state selects, rather than ranks.
void reader_select_state(struct reader_flags *flags);
// Opens the run, reads it, and returns the exit status.
int reader_run(const struct command_spec *command, const struct reader_flags *flags,
               profile_reader *read, void *context);
void reader_flags_fini(struct reader_flags *flags);
