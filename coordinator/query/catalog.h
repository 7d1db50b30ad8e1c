// What a profile's recording holds beside facts. Text lives in `arena`.
#pragma once

#include "query/profile.h"

const char *catalog_folder(const struct profile *profile); // absolute
// Fails if writing to `path`, which may be null, would destroy a recording.
MUST_CHECK bool catalog_protect(const char *path, struct error *error);

// As far as it has been read.
struct damage {
    bool is_in_the_file; // which is cut short, or has lost rows
    size_t parts;        // segments and blocks
    bool lacks_log;      // the run is unfinished, and its file was parted from the write-ahead log
};

struct damage catalog_damage(const struct profile *profile);
// Of the selection, what a continuous store has only as sums; zeroed if there is none.
struct time_range catalog_thin_time(const struct profile *profile);

// Each replaces its list. Processes with a problem come first.
void catalog_read_processes(const struct profile *profile, const struct node_row *node,
                            bool only_alive, size_t limit, struct arena *arena,
                            listed_processes *processes);
void catalog_read_notices(const struct profile *profile, const struct node_row *node,
                          struct arena *arena, text_list *notices);
bool catalog_is_alive(const struct profile *profile, uint32_t process);
// Workers that could have been sampled, and at their end were not.
int64_t catalog_count_passed_over(const struct profile *profile, const struct node_row *node);
int64_t catalog_count_elsewhere(const struct profile *profile, const struct node_row *node);
int64_t catalog_count_dashboard_tasks(const struct profile *profile);
// Every sample is in just one leaf window, and those close in the order of their ids. This gives
// the first after that id, or 0.
int64_t catalog_next_leaf(const struct profile *profile, int64_t after, struct time_range *time);

// The user's own files come before those of libraries.
void catalog_read_sources(const struct profile *profile,
                          void (*take)(void *context, const struct source *source), void *context);
// Appends it as valid UTF-8, and returns its compressed size.
size_t catalog_read_source_text(const struct profile *profile, int64_t text, struct buffer *plain);
