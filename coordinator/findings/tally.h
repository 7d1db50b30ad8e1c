// Time, by all that a finding can say of a sample.
#pragma once

#include "query/query.h"

// A query's first labels, if its rows are to be tallies.
#define TALLY_LABELS BY_SITE, BY_STATE, BY_THREAD_ROLE, BY_TASK_GROUP, BY_TASK_SOURCE
#define AFTER_TALLY_LABELS 5

struct tally {
    uint32_t group; // a string: the kind of task
    uint32_t site;
    enum state state;
    enum thread_role role;
    double seconds;
    double elapsed; // of the job's time, as elapsed.h has it. Only run_stats fills it in.
};

struct tally tally_of(const struct aggregate *answer, size_t row);
// An event loop's tasks are too many, and too seldom named, to be worth telling apart.
uint32_t tally_group(uint32_t group, uint32_t task_source);
// A framework may run a task's function in another thread, where its time is counted.
bool tally_waits_for_a_helper(const struct profile *profile, const struct tally *tally);
// As code_site_is_work(), without those waits.
bool tally_is_work(const struct profile *profile, const struct tally *tally, bool counts_waits);
