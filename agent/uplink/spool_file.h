// A file of a spool: a header that says whose batches it holds, and then the batches, each with a
// checksum. Numbers are in the machine's byte order. Whoever has a named file open holds its lock.
#pragma once

#include "common/arena.h"

#include <sys/types.h>

#define SPOOL_FILE_PREFIX "profagent-"
#define SPOOL_FILE_SUFFIX ".spool"

// All that another agent needs in order to deliver the batches. This layout is stored.
struct spool_origin {
    uint64_t node;        // a hash of its name
    uint64_t destination; // a hash of the machine and of the coordinator's address
    uint64_t clock;       // the same for agents that read the same monotonic clock
    uint64_t instance, fingerprint;
    char host[72], machine[128], boot_id[40];

    uint64_t run;
    uint64_t sequence; // the last given out in that run
    int64_t length_ns; // of all batches up to it
    uint64_t has_left; // 1 if the agent ended in good order, and so sampled nothing more
};

struct spool_file {
    int fd;
    char *path; // null if it has no name
    off_t size;
};

// Where a batch is, and which it is.
struct spool_record {
    uint64_t sequence, segment;
    size_t size;
    off_t offset;
};

// These three set errno on failure.
struct spool_file *spool_file_create(const char *folder, const struct spool_origin *origin,
                                     bool is_named);
MUST_CHECK bool spool_file_put_origin(struct spool_file *file, const struct spool_origin *origin);
// Sets the record's offset.
MUST_CHECK bool spool_file_append(struct spool_file *file, struct spool_record *record,
                                  const uint8_t *packed);

enum spool_file_state {
    SPOOL_FILE_SOUND,
    SPOOL_FILE_DAMAGED,
    SPOOL_FILE_IN_USE,
    SPOOL_FILE_FOREIGN, // no file of this user's agents, or one of a later format
};

// Gives a file only if it is sound or damaged, and its origin only if it is sound.
enum spool_file_state spool_file_open(const char *path, struct spool_file **file,
                                      struct spool_origin *origin);
// Steps from a zeroed record to the first, and so on. False at the end. It may be damaged.
bool spool_file_next(const struct spool_file *file, struct spool_record *record);
// Null if it is damaged.
const uint8_t *spool_file_read(const struct spool_file *file, const struct spool_record *record,
                               struct arena *arena);

void spool_file_close(struct spool_file *file);
void spool_file_remove(struct spool_file *file); // and closes it
