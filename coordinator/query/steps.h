// The steps of a training job, rank by rank, and where their time went.
#pragma once

#include "query/scan.h"

struct step {
    int64_t number; // of the first
    int64_t count;  // above 1 for steps that were too short to time apart
    struct time_range time;
};

// Some of a thread's time.
struct step_part {
    uint32_t stack;
    enum state state;
    bool is_waiting; // for other ranks or a GPU
    double seconds;  // may be negative, so that a list can hold a difference
};
typedef ARRAY(struct step_part) step_parts;

struct span_sum {
    uint32_t name; // a string
    double seconds;
};

// One thread that trains.
struct rank_steps {
    uint32_t process, tid; // the first is an index
    uint32_t job;
    const char *rank; // or null

    ARRAY(struct step) steps; // in order
    int64_t count;
    struct time_range time;
    double seconds, median_seconds, p99_seconds;

    // From steps_load_phases().
    step_parts parts;
    double phase_seconds[PHASE_COUNT], waiting_seconds;
    ARRAY(struct span_sum) spans; // from steps_refine_phases()
};

struct compilation {
    uint32_t process;  // an index
    uint32_t name;     // a string
    uint64_t function; // a hash, which tells apart those of one name
    struct time_range time;
};

struct steps {
    struct profile *profile;
    ARRAY(struct rank_steps) ranks; // by job and rank
    ARRAY(struct compilation) compilations;
    struct map by_thread; // plus 1
};

// The steps that lie wholly within the selection. A thread with none has its spans named "step".
void steps_init(struct steps *steps, struct profile *profile);
void steps_fini(struct steps *steps);

void steps_load_phases(struct steps *steps);
// Moves time of no phase into the one that a span of the job's is named after.
void steps_refine_phases(struct steps *steps);

struct rank_steps *steps_find_rank(const struct steps *steps, uint32_t thread); // or null
// Adds each rank's time within the range to its own list in `by_rank`.
void steps_weigh(const struct steps *steps, struct filter filter, step_parts by_rank[]);

double steps_median_seconds(const struct steps *steps); // of all ranks; 0 if there are none
double step_seconds(const struct step *step);           // of one
double steps_quantile(const struct step *first, size_t count, double share);
// Of those that overlap the range. False if none does.
bool rank_steps_number(const struct rank_steps *rank, struct time_range range, int64_t *first,
                       int64_t *last);

bool sample_waits_for_ranks(struct profile *profile, struct sample sample); // or for a GPU

// A query's labels after BY_THREAD, if its rows are to be parts.
#define STEP_PART_LABELS BY_STACK, BY_STATE, BY_WAIT
struct step_part step_part_of(struct profile *profile, const struct aggregate *answer, size_t row);
void step_parts_add(step_parts *sum, const step_parts *parts, double factor);
double step_parts_sum(const step_parts *parts, bool is_waiting);
