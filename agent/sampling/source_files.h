// The files that a node has captured, and which of their lines the coordinator has. A file is kept
// while a process uses it. The last that were used are kept too, since the next job often needs
// them.
#pragma once

#include "common/map.h"
#include "sampling/attachments.h"

struct source_file;

// For one run. Zeroed has captured nothing.
struct sources {
    int64_t cpu_ns;            // that capturing has taken
    struct map first_versions; // by a hash of the path
    struct map files;          // by a hash of the path and the version
    ARRAY(struct source_file *) with_news;
    ARRAY(struct source_file *) unused; // the longest unused first
    size_t size, unused_size;           // of the texts, compressed
};

// No file may be in use.
void sources_fini(struct sources *sources);
// Has all that is in use sent again, and forgets the rest.
void sources_renew(struct sources *sources);
bool sources_is_full(const struct sources *sources);
// Whether the node had another version of that path first.
bool sources_is_exception(struct sources *sources, uint64_t path_hash, uint64_t version);
// Adds the lines that are new to the batch, but for those of so many files.
void sources_send_news(struct sources *sources, size_t may_wait, struct attachments *attachments);

// These two give a file that the caller must release. The first may give null.
struct source_file *sources_use(struct sources *sources, uint64_t version);
// `source` has no text yet, and is copied.
struct source_file *sources_add(struct sources *sources, uint64_t version, Wire__Source source,
                                const struct buffer *text, enum source_mode mode);
void source_file_release(struct source_file *file); // may be null

// Says that the process has this version. Unless that goes whole, its lines follow.
void source_file_announce(const struct source_file *file, uint32_t pid,
                          struct attachments *attachments);
void source_file_want_lines(struct source_file *file, uint32_t first, uint32_t last);
