// Gathers the node's samples into batches and segments, and names stacks for them.
#pragma once

#include "codec/encoder.h"
#include "common/clock.h"
#include "cpython/code.h"
#include "sampling/sources.h"
#include "sampling/waits.h"
#include "wire/link.pb-c.h"
#include "wire/message.h"

#define MAX_FRAMES_KEPT 1024

struct batch_sink {
    void *context;
    // The sink fills in the fields that identify the batch, and copies what it keeps. It returns
    // false to have the segment end.
    bool (*deliver)(void *context, Wire__Delivery *delivery, bool starts_segment);
};

// A frame of Python code, or else a marker.
struct pending_frame {
    struct code *code;
    uint32_t line;
    const char *marker;

    // Only for native frames.
    remote_address address, instructions;
    int32_t unit;
    bool is_entry;
};

// A thread's last stack, from the root. The next one mostly starts the same.
struct recorded_frame {
    uint64_t key;
    uint32_t stack;
};
typedef ARRAY(struct recorded_frame) recorded_frames;

struct recorder {
    const struct clock *clock;
    struct encoder encoder;
    Wire__Tally tally;
    ARRAY(struct pending_frame) pending; // root first; the caller fills it
    struct labels user_labels;
    int64_t segment_ns;
    bool is_slowed;
    enum source_mode source_mode;
    struct sources captured;
    struct peer_search peer_search;
    size_t core_copiers; // see core_reader.h

    struct batch_sink sink;
    uint64_t generation; // of the dictionary
    uint64_t seed;       // of the ticks' times
    int64_t segment_start_ns, renewed_ns;
    int64_t real_offset_ns; // from the monotonic clock, when the segment began
    bool must_end_segment;
    struct buffer bytes, name;
    struct attachments attachments;
};

void recorder_init(struct recorder *recorder, const struct clock *clock, struct batch_sink sink);
void recorder_fini(struct recorder *recorder);

// Forgets what the coordinator has been told.
void recorder_begin_run(struct recorder *recorder);
// Starts a segment. Ids from before belong to `*previous`, which the caller must finish.
void recorder_begin_segment(struct recorder *recorder, int64_t start_ns, int64_t period_ns,
                            struct encoder *previous);
int64_t recorder_slot_start_ns(const struct recorder *recorder);
// When a slot is to be sampled: anywhere in it, so that no rhythm of the job's can hide from the
// ticks.
int64_t recorder_tick_ns(const struct recorder *recorder, int slots_ahead);
bool recorder_is_batch_full(const struct recorder *recorder);
bool recorder_is_batch_large(const struct recorder *recorder);
bool recorder_is_segment_full(const struct recorder *recorder);
// Call it in each tick. After an import, packing all the new source at once would take many ticks.
void recorder_prepare_flush(struct recorder *recorder);
void recorder_flush(struct recorder *recorder);

// The row's strings are in the current dictionary.
struct process_row recorder_describe(struct recorder *recorder, const struct program *program);
// The id of a name that the job chose, with any credential masked.
uint32_t recorder_add_name(struct recorder *recorder, const char *name);

// The id of the stack in `pending`. One that is too deep keeps both ends. Adds its files to
// `files`.
uint32_t recorder_add_stack(struct recorder *recorder, recorded_frames *recorded,
                            struct source_queue *files);
