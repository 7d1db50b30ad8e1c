// This folder's own: how the parts of a dataset are written. Each adds fields to one object, and
// they share its tables, which hold only what they use.
#pragma once

#include "export/page/dataset.h"
#include "export/page/downsample.h"

struct writer {
    struct profile *profile;
    const struct dataset_request *request;
    struct time_range range; // the part of the selection that the run has
    FILE *stream;
    struct dictionary used;
    struct map stacks;       // from the profile's ids to ours, plus 1
    struct intern task_rows; // a key and a group
    struct buffer text;
    bool is_first; // in its list
};

void writer_init(struct writer *writer, struct profile *profile,
                 const struct dataset_request *request, FILE *stream);
void writer_fini(struct writer *writer);
void writer_add_tables(struct writer *writer); // last
struct time_range dataset_range(const struct profile *profile);
// Fewer, if they would be finer than the rollups of a selection that is too large to read.
size_t dataset_afford_slices(struct profile *profile, struct time_range range, size_t slices);

void writer_add_json(struct writer *writer, const char *field, cJSON *value); // and deletes it
void writer_open_list(struct writer *writer, const char *field);
FILE *writer_next_item(struct writer *writer);
void writer_close_list(struct writer *writer);
void writer_add_numbers(struct writer *writer, const int64_t *numbers, size_t count);
#define ADD_NUMBERS(writer, ...) \
    writer_add_numbers(writer, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

// These give a row of the tables. Ids are the profile's.
uint32_t writer_use_text(struct writer *writer, const char *text);
uint32_t writer_use_string(struct writer *writer, uint32_t id);
uint32_t writer_use_stack(struct writer *writer, uint32_t id);
uint32_t writer_use_task(struct writer *writer, const char *key, const char *group);

// Of a sample or a sum, above its state.
enum sample_flag {
    FLAG_BEGINS_TASK = 1 << 4,
    FLAG_OWNS_TASK = 1 << 5,
    FLAG_WAITS_FOR_RANKS = 1 << 6,
    FLAG_PHASE = 1 << 7, // times its number
};

// The parts, a file each.
void write_catalog(struct writer *writer);
void write_sums(struct writer *writer, bool by_process);
void write_activity(struct writer *writer);
void write_tasks(struct writer *writer);
void write_training(struct writer *writer);
void write_timeline(struct writer *writer, const struct downsample *downsample);
void write_series(struct writer *writer, size_t max_buckets);
void write_sources(struct writer *writer);
bool sources_have_versions(struct writer *writer);
