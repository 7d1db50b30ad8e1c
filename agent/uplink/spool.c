#include "uplink/spool.h"

#include "wire/message.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_SIZE_IN_MEMORY (4 * MIB)
#define LARGE_SEGMENT_SIZE (8 * MIB)

struct spooled {
    struct spooled *next;
    uint64_t sequence, segment;
    size_t size;
    uint8_t *packed; // null if it is in the file
    int fd;          // or -1; shared with its neighbours of the same segment
    off_t offset;
};

struct progress {
    uint64_t sequence;
    int64_t length_ns;
};

static void remove_oldest(struct spool *spool)
{
    struct spooled *oldest = spool->oldest;
    spool->oldest = oldest->next;
    if (spool->unsent == oldest)
        spool->unsent = oldest->next;
    if (spool->newest == oldest)
        spool->newest = NULL;
    if (oldest->fd >= 0 && (!oldest->next || oldest->next->fd != oldest->fd))
        close(oldest->fd);
    spool->count--;
    spool->size -= oldest->size;
    spool->size_in_memory -= oldest->packed ? oldest->size : 0;
    free(oldest->packed);
    free(oldest);
}

// A batch means nothing without the earlier ones of its segment.
static void drop_through(struct spool *spool, uint64_t segment)
{
    for (; spool->oldest && spool->oldest->segment <= segment; spool->dropped++)
        remove_oldest(spool);
}

static int create_file(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/profagent-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

// Leaves it in memory if that fails.
static void move_to_disk(struct spool *spool, struct spooled *batch, const struct spooled *before)
{
    int fd = before ? before->fd : create_file(spool->settings.folder);
    off_t offset = before ? before->offset + (off_t)before->size : 0;
    ssize_t written = fd < 0 ? -1 : pwrite(fd, batch->packed, batch->size, offset);
    spool->disk_errno = written < 0 ? errno : (size_t)written < batch->size ? ENOSPC : 0;
    if (!spool->disk_errno) {
        free(batch->packed);
        batch->packed = NULL;
        batch->fd = fd;
        batch->offset = offset;
    } else if (!before && fd >= 0) {
        close(fd);
    }
}

void spool_add(struct spool *spool, Wire__Delivery *delivery, bool starts_segment)
{
    delivery->sequence = ++spool->sequence;
    delivery->segment = spool->segment = starts_segment ? spool->sequence : spool->segment;
    delivery->earlier_ns = spool->length_ns;
    spool->length_ns += delivery->end_ns - delivery->start_ns;

    size_t size = wire__delivery__get_packed_size(delivery);
    struct spooled *added = NEW(struct spooled);
    *added =
        (struct spooled){NULL, spool->sequence, spool->segment, size, allocate(size, 1), .fd = -1};
    wire__delivery__pack(delivery, added->packed);
    size_t room_in_memory = MIN(spool->settings.limit / 4, MAX_SIZE_IN_MEMORY);
    bool has_file = spool->newest && spool->newest->fd >= 0 && !starts_segment;
    if (has_file || spool->size_in_memory + size > room_in_memory)
        move_to_disk(spool, added, has_file ? spool->newest : NULL);

    *(spool->newest ? &spool->newest->next : &spool->oldest) = added;
    spool->newest = added;
    if (!spool->unsent)
        spool->unsent = added;
    spool->count++;
    spool->size += size;
    spool->size_in_memory += added->packed ? size : 0;
    spool->segment_size = (starts_segment ? 0 : spool->segment_size) + size;
    while ((spool->size > spool->settings.limit || spool->size_in_memory > room_in_memory) &&
           spool->oldest && spool->oldest->segment != spool->segment)
        drop_through(spool, spool->oldest->segment);
}

bool spool_is_segment_large(const struct spool *spool)
{
    return spool->segment_size > MIN(spool->settings.limit / 8, LARGE_SEGMENT_SIZE);
}

bool spool_holds_up_to(const struct spool *spool, uint64_t sequence)
{
    return spool->oldest && spool->oldest->sequence <= sequence;
}

void spool_acknowledge(struct spool *spool, uint64_t sequence)
{
    while (spool_holds_up_to(spool, sequence))
        remove_oldest(spool);
}

void spool_change_run(struct spool *spool, uint64_t run)
{
    spool_acknowledge(spool, UINT64_MAX);
    if (spool->sequence) {
        free(map_get_pointer(&spool->earlier_runs, spool->run));
        struct progress progress = {spool->sequence, spool->length_ns};
        map_put_pointer(&spool->earlier_runs, spool->run, duplicate(&progress, sizeof progress));
    }
    *spool = (struct spool){spool->settings, .run = run, .earlier_runs = spool->earlier_runs};
    const struct progress *earlier = map_get_pointer(&spool->earlier_runs, run);
    if (earlier) {
        spool->sequence = earlier->sequence;
        spool->length_ns = earlier->length_ns;
    }
}

void spool_fini(struct spool *spool)
{
    spool_acknowledge(spool, UINT64_MAX);
    map_fini_freeing_values(&spool->earlier_runs);
}

static Wire__Delivery *load(const struct spooled *batch, struct arena *arena)
{
    uint8_t *packed = batch->packed ? batch->packed : arena_allocate(arena, batch->size, 1);
    return batch->packed ||
                   pread(batch->fd, packed, batch->size, batch->offset) == (ssize_t)batch->size
               ? message_unpack(&wire__delivery__descriptor, packed, batch->size, arena)
               : NULL;
}

Wire__Delivery *spool_next(struct spool *spool, uint64_t window, struct arena *arena)
{
    while (spool->unsent && spool->unsent->sequence - spool->oldest->sequence < window) {
        Wire__Delivery *delivery = load(spool->unsent, arena);
        if (delivery) {
            delivery->oldest = spool->oldest->sequence;
            spool->unsent = spool->unsent->next;
            return delivery;
        }
        spool->disk_errno = EIO;
        drop_through(spool, spool->unsent->segment);
    }
    return NULL;
}

void spool_rewind(struct spool *spool)
{
    spool->unsent = spool->oldest;
}
