// What the rules know of a run, from one scan. Its size follows the numbers of processes, places
// and kinds of task, and not the run's length. A rule that has a suspect goes back for the detail.
#pragma once

#include "findings/code_sites.h"
#include "query/coverage.h"
#include "query/stints.h"

#define BUCKETS 64 // equal parts of the time
#define DURATIONS_KEPT 512

// What a thread is to the job, which says whether its waiting matters.
enum thread_role {
    THREAD_ROLE_TASK,
    THREAD_ROLE_MAIN,
    THREAD_ROLE_ACTIVE,
    THREAD_ROLE_PARKED, // it has hardly moved
};

struct tally {
    uint32_t group; // a string: the kind of task
    uint32_t site;
    enum state state;
    enum thread_role role;
    double seconds;
};

struct task_group {
    uint32_t name;
    size_t count;
    struct time_range span;
    struct execution longest;
    ARRAY(float) durations; // a fair sample of them, the shortest first
};

// One process's part in one group.
struct shift {
    uint32_t group, process;
    size_t count;
    double seconds, squares; // of its tasks' durations
    struct time_range span;
};

void shift_add(struct shift *sum, const struct shift *shift);
double shift_variance_of_mean(const struct shift *shift);

// For how long a task or a main thread of one process waited at one place.
struct wait {
    uint32_t group, process, site;
    bool is_for_peers; // as far as the wait itself shows
    double seconds;
};

// Each array has seconds, or else private KiB, by bucket.
struct vitals {
    struct time_range seen, contended;
    float in_task[BUCKETS];
    float on_its_own[BUCKETS]; // at work, outside any task
    float lowest[BUCKETS];
    int64_t peak_kib, peak_ns;
    double gil_wait_seconds; // of the job's own threads
    bool knows_dask;
};

struct device {
    uint32_t node, labels;
    float measured[BUCKETS], used[BUCKETS]; // in seconds
};

struct survey {
    struct profile *profile;
    struct code_sites sites;
    struct time_range whole;
    int64_t bucket_ns;
    bool has_workers; // of a framework, or any task

    ARRAY(struct tally) tallies;
    ARRAY(struct task_group) groups;
    ARRAY(struct shift) shifts; // in the order of their groups
    ARRAY(struct wait) waits;
    ARRAY(struct vitals) processes; // as in the profile
    ARRAY(struct device) devices;

    ARRAY(struct trail) threads;
    struct map group_by_task, tally_indexes;
    struct intern group_keys, shift_keys, wait_keys, device_keys;
    struct buffer text;
};

void survey_init(struct survey *survey, struct profile *profile);
void survey_fini(struct survey *survey);

// Scan the profile with these, once, and then conclude.
struct observers survey_observers(struct survey *survey);
void survey_conclude(struct survey *survey);
// Does both.
MUST_CHECK bool survey_take(struct survey *survey, struct error *error);

// The sample's tally, with its own length. During a revisit no thread is SEAT_PARKED.
struct tally survey_classify(struct survey *survey, const struct observation *seen);
// For an observer that passes its samples on.
struct tally survey_add_sample(struct survey *survey, const struct observation *seen);
// Whether it is time that the job takes: not a framework's housekeeping, a parked thread, or a wait
// for work that is counted where it is done. Waits outside tasks count only on request.
bool survey_is_work(const struct survey *survey, const struct tally *tally, bool counts_waits);
// Whether a driver would be called busy by it.
bool survey_is_own_work(const struct survey *survey, const struct tally *tally);

size_t survey_bucket_of(const struct survey *survey, int64_t time_ns);
struct time_range survey_bucket(const struct survey *survey, size_t bucket);
