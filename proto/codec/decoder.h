// Reads one segment's batches into the caller's dictionary. The bytes are
// untrusted: every id and time is checked before it is used.
#pragma once

#include "model/dictionary.h"
#include "model/gauge.h"
#include "model/sample.h"

// For how long a thread looked the same. Each thread's spans come in order. A task is an index into
// the decoder's strings, since there are too many for most dictionaries.
struct span {
    uint32_t thread;
    struct sample sample;
    int64_t start_ns;  // on the node's clock
    int64_t weight_ns; // may be 0 if it has either of the next two
    int64_t cpu_ns;    // true only once summed over a task
    int64_t growth_kib;
    bool begins_task; // even if the span before had one of the same name
};

// For how long a process's memory stood still.
struct rss_interval {
    uint32_t process;
    struct rss rss;
    int64_t start_ns, end_ns;
};

struct usage {
    uint32_t thread;
    int64_t start_ns, end_ns; // of the batch
    uint64_t cpu_ns, starved_ns;
};

struct decoder_sink {
    void *context;
    void (*span)(void *context, const struct span *span);
    void (*usage)(void *context, const struct usage *usage); // from here on, each may be null
    void (*rss)(void *context, const struct rss_interval *level);
    void (*event)(void *context, const struct event *event);
    void (*reading)(void *context, const struct reading *reading);
    void (*gpu_sample)(void *context, const struct gpu_sample *gpu_sample);
    uint32_t (*find_node)(void *context, uint32_t stored); // for each process's row
};

struct decoder_string {
    const char *text;
    uint32_t number; // in the dictionary, plus 1; 0 until it is needed there
};

struct decoder_stack {
    uint32_t id, depth;
};

struct decoder {
    struct dictionary *dictionary;
    struct decoder_sink sink;

    // From the segment's ids to the dictionary's.
    ARRAY(struct decoder_string) strings;
    ARRAY(uint32_t) frames;
    ARRAY(struct decoder_stack) stacks;
    ARRAY(struct span) threads;           // each with its open span
    ARRAY(struct rss_interval) processes; // each with its open interval
    int64_t end_ns;
    struct arena texts;
    bool is_of_a_window;
};

void decoder_init(struct decoder *decoder, struct dictionary *dictionary, struct decoder_sink sink);
// Ends the open spans, at the end of the last whole batch.
void decoder_end(struct decoder *decoder);
void decoder_fini(struct decoder *decoder);

// False if the bytes are damaged, which emits nothing and ends the segment's use.
MUST_CHECK bool decoder_add_batch(struct decoder *decoder, const void *bytes, size_t size);
// The same for a compressed Dictionary by itself.
MUST_CHECK bool decoder_add_dictionary(struct decoder *decoder, const void *bytes, size_t size);

// The id in the dictionary of one of its strings.
uint32_t decoder_string(struct decoder *decoder, uint32_t id);
