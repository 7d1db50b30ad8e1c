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
     .never_from_environment = true, .help = "only this role, state, wait, span, phase, own-line or package; repeatable"}, \
    {"job", .value_name = "NAME", .texts = &(flags)->selection.jobs,                              \
     .never_from_environment = true, .help = "only this job, by its name or id; repeatable"},     \
    {"rank", .value_name = "N", .texts = &(flags)->selection.ranks,                               \
     .never_from_environment = true, .help = "only this rank; repeatable"},                       \
    OWN_OPTION(&(flags)->selection.own),                                                          \
    {"task", .value_name = "GLOB", .text = &(flags)->selection.task,                              \
     .never_from_environment = true, .help = "only tasks whose key or group matches"},                     \
    {"from", .value_name = "T", .moment = &(flags)->selection.from,                               \
     .never_from_environment = true, .help = "only from T: 5m, -10m, 02:00 or a date"},             \
    {"to", .value_name = "T", .moment = &(flags)->selection.to,                                   \
     .never_from_environment = true, .help = "only until T"}         ,                            \
    {"state", .value_name = "STATE", .choice = &(flags)->state, .choices = state_choices,         \
     .never_from_environment = true, .help = (state_help)}

#define METRIC_OPTION(metric)                                                                     \
    {"metric", .value_name = "METRIC", .choice = (metric), .choices = metric_names,               \
     .never_from_environment = true, .help = "time, the growth of memory, GPU time, or garbage collection"}
// clang-format on

typedef bool profile_reader(struct profile *profile, void *context, struct error *error);

// For a reader to which --state selects, rather than ranks.
void reader_select_state(struct reader_flags *flags);
// Opens the run, reads it, and returns the exit status.
int reader_run(const struct command_spec *command, const struct reader_flags *flags,
               profile_reader *read, void *context);
void reader_flags_fini(struct reader_flags *flags);

bool selection_picks_processes(const struct selection *selection);
bool selection_is_narrowed(const struct selection *selection); // by those, a task or a time
