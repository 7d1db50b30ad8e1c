// Turns one segment's samples into batches. See batch.proto for the format.
#pragma once

#include "proto/dictionary.h"
#include "proto/sample.h"

typedef ARRAY(uint32_t) id_list;

struct encoder_track {
    struct sample current;
    uint32_t changed_at; // a slot of this batch
    id_list slots, stacks, states, tasks;
    bool has_tasks;
    uint64_t cpu_ns, starved_ns;
};

struct encoder {
    struct dictionary dictionary; // the caller adds to it
    int64_t start_ns, period_ns;  // of this batch
    uint32_t slot;                // the one being sampled
    size_t changes;               // in this batch

    struct dictionary_mark sent;
    ARRAY(struct encoder_track) tracks; // by thread
    uint64_t present, samples;
};

void encoder_init(struct encoder *encoder, int64_t start_ns, int64_t period_ns);
void encoder_fini(struct encoder *encoder);

// From the current slot on. An unchanged sample costs nothing.
void encoder_set(struct encoder *encoder, uint32_t thread, struct sample sample);
void encoder_add_usage(struct encoder *encoder, uint32_t thread, uint64_t cpu_ns,
                       uint64_t starved_ns);
void encoder_advance(struct encoder *encoder, uint32_t slots);

// Appends the slots before the current one as a compressed Batch, starts the next batch, and
// returns the number of samples.
uint64_t encoder_flush(struct encoder *encoder, struct buffer *batch);
