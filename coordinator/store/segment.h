// One segment, from an agent's batches to facts.
#pragma once

#include "codec/decoder.h"
#include "facts/code_sites.h"
#include "facts/task_runs.h"
#include "store/alignment.h"

// All that one thread did, under whatever rows.
struct segment_thread {
    uint32_t row; // its last
    ARRAY(struct span) spans;
    int64_t wall_ns, cpu_ns, starved_ns;

    // How far its spans have been turned into facts.
    size_t done;
    bool is_parked, is_at_work;
    uint32_t group, function;
};

struct segment {
    struct segment_row row;
    struct alignment alignment;
    ARRAY(struct buffer) batches;

    // Once it is decoded. Times are the node's.
    bool is_damaged; // what came before the damage is here
    struct code_sites *sites;
    struct decoder decoder;
    ARRAY(struct segment_thread) threads;
    struct map thread_numbers, identities; // by row, and by a hash of process and tid; plus 1
    ARRAY(uint32_t) groups;                // by task; plus 1
    size_t span_count, other_count;
    uint32_t last_row, last_thread; // that a span was of
    struct facts gpu_samples, usage, memory, gauges, events;
};

// Copies out all that decoding needs, so that any thread may do that. False if it has no batches.
MUST_CHECK bool segment_init(struct segment *segment, struct recording *recording,
                             const struct run *run, const struct segment_row *row);
void segment_fini(struct segment *segment);

// Into the dictionary of the sites.
void segment_decode(struct segment *segment, struct code_sites *sites);
// Replaces the facts with the samples that start before that time, and were not yet taken. Pass
// the same each time, zeroed at first.
void segment_take_samples(struct segment *segment, int64_t before_ns, struct facts *facts);
// Adds the pieces of runs that each thread has, one after another.
void segment_find_runs(struct segment *segment, struct task_runs *runs);

// When a segment is, and how well that is known. It needs no decoding.
struct covered segment_coverage(const struct segment_row *row, const struct alignment *alignment);
