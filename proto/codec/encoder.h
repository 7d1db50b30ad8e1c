// Turns one segment's samples into batches. See batch.proto for the format.
#pragma once

#include "model/dictionary.h"
#include "model/gauge.h"
#include "model/sample.h"

struct encoder_change {
    uint32_t slot;
    struct sample sample;
    uint32_t cpu_us; // these two are of the sample that ends here
    int32_t growth_kib;
};

struct encoder_track {
    struct sample current;
    ARRAY(struct encoder_change) changes;
    uint64_t cpu_ns, starved_ns;
    uint64_t told_cpu_ns; // in the changes
    int32_t growth_kib;   // since the last change
    size_t draft;         // the first change that can still be amended
};

struct encoder_level {
    uint32_t slot;
    struct rss rss;
};

struct encoder_curve {
    struct rss current;
    ARRAY(struct encoder_level) levels;
};

struct encoder {
    struct dictionary dictionary; // the caller adds to it
    int64_t start_ns, period_ns;  // of this batch
    uint32_t slot;                // the one being sampled
    size_t size;                  // of this batch, roughly, in bytes

    struct dictionary_mark sent;
    ARRAY(struct encoder_track) tracks; // by thread
    ARRAY(struct encoder_curve) curves; // by process
    ARRAY(Wire__Event *) events;
    ARRAY(Wire__Reading *) readings;
    ARRAY(Wire__GpuSample *) gpu_samples;
    struct arena arena; // of this batch
    uint64_t present, samples;
};

void encoder_init(struct encoder *encoder, int64_t start_ns, int64_t period_ns);
void encoder_fini(struct encoder *encoder);

// From the current slot on. What has not changed costs nothing.
void encoder_set(struct encoder *encoder, uint32_t thread, struct sample sample);
void encoder_set_rss(struct encoder *encoder, uint32_t process, struct rss rss);

// Makes the thread's sample a draft from this slot on. Amending gives the draft another stack, as
// far back as the batch goes.
void encoder_draft(struct encoder *encoder, uint32_t thread);
void encoder_amend(struct encoder *encoder, uint32_t thread, uint32_t stack);

// CPU time goes to the task that the thread has now.
void encoder_add_usage(struct encoder *encoder, uint32_t thread, uint64_t cpu_ns,
                       uint64_t starved_ns);
// Growth goes to its sample, or on request to the one that it had before this slot.
void encoder_add_growth(struct encoder *encoder, uint32_t thread, int64_t bytes, bool is_earlier);
// To a sample of no length, which has the thread's task or else the one before this slot.
void encoder_add_unseen_growth(struct encoder *encoder, uint32_t thread, int64_t bytes,
                               struct sample sample);
void encoder_add_event(struct encoder *encoder, const struct event *event);
void encoder_add_reading(struct encoder *encoder, const struct reading *reading);
void encoder_add_gpu_sample(struct encoder *encoder, const struct gpu_sample *gpu_sample);

void encoder_advance(struct encoder *encoder, uint32_t slots);

// Appends the slots before the current one as a compressed Batch, starts the next batch, and
// returns the number of samples.
uint64_t encoder_flush(struct encoder *encoder, struct buffer *batch);
