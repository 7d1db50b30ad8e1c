#include "uplink/spool.h"

#include "wire/message.h"

#include <errno.h>
#include <stdlib.h>

#define MAX_SIZE_IN_MEMORY (4 * MIB)
#define LARGE_SEGMENT_SIZE (8 * MIB)
#define FILES_IN_FULL_SPOOL 64 // each is open, and gives its room back only as a whole
#define MAX_EARLIER_RUNS 1024

struct spooled {
    struct spooled *next;
    struct spool_record record;
    int64_t end_ns;
    bool follows_gap;
    uint8_t *packed;         // or else...
    struct spool_file *file; // ...which it shares with its neighbours
};

struct progress {
    uint64_t sequence;
    int64_t length_ns;
};

static void push(struct spool *spool, struct spooled batch)
{
    struct spooled *added = NEW(struct spooled);
    *added = batch;
    *(spool->newest ? &spool->newest->next : &spool->oldest) = added;
    spool->newest = added;
    if (!spool->unsent)
        spool->unsent = added;
    spool->count++;
}

static void release_memory(struct spool *spool, struct spooled *batch)
{
    spool->size -= batch->record.size;
    spool->size_in_memory -= batch->record.size;
    spool->unsaved = batch->next;
    free(batch->packed);
    batch->packed = NULL;
}

static void remove_oldest(struct spool *spool, void (*end_file)(struct spool_file *))
{
    struct spooled *oldest = spool->oldest;
    spool->oldest = oldest->next;
    if (spool->unsent == oldest)
        spool->unsent = oldest->next;
    if (spool->newest == oldest)
        spool->newest = NULL;
    if (!oldest->file) {
        release_memory(spool, oldest);
    } else if (!oldest->next || oldest->next->file != oldest->file) {
        spool->size -= oldest->file->size;
        if (spool->file == oldest->file)
            spool->file = NULL;
        end_file(oldest->file);
    }
    spool->count--;
    free(oldest);
}

// A batch means nothing without the earlier ones of its segment.
static void drop_through(struct spool *spool, uint64_t segment)
{
    for (; spool->oldest && spool->oldest->record.segment <= segment; spool->dropped++)
        remove_oldest(spool, spool_file_remove);
}

static bool save_batch(struct spool *spool, struct spooled *batch)
{
    const struct spool_settings *settings = &spool->settings;
    bool is_new =
        !spool->file || (batch->record.segment == batch->record.sequence &&
                         (size_t)spool->file->size > settings->limit / FILES_IN_FULL_SPOOL);
    size_t size_before = is_new ? 0 : spool->file->size;
    struct spool_file *file =
        is_new ? spool_file_create(settings->folder, &spool->origin, settings->is_lasting)
               : spool->file;
    if (!file || !spool_file_append(file, &batch->record, batch->packed)) {
        spool->disk_errno = errno;
        if (file && is_new)
            spool_file_remove(file);
        return false;
    }
    spool->size += file->size - size_before;
    spool->file = batch->file = file;
    release_memory(spool, batch);
    return true;
}

bool spool_save(struct spool *spool)
{
    spool->disk_errno = 0;
    while (spool->unsaved && save_batch(spool, spool->unsaved)) {
    }
    // From this the next agent can tell how much is missing.
    if (spool->file && !spool_file_put_origin(spool->file, &spool->origin))
        spool->disk_errno = errno;
    return !spool->unsaved;
}

static bool is_within_limits(struct spool *spool)
{
    size_t room_in_memory = MIN(spool->settings.limit / 4, MAX_SIZE_IN_MEMORY);
    if (spool->size_in_memory > room_in_memory)
        spool_save(spool);
    return spool->size <= spool->settings.limit && spool->size_in_memory <= room_in_memory;
}

void spool_add(struct spool *spool, Wire__Delivery *delivery, bool starts_segment)
{
    delivery->sequence = ++spool->origin.sequence;
    delivery->segment = spool->segment = starts_segment ? delivery->sequence : spool->segment;
    delivery->earlier_ns = spool->origin.length_ns;
    spool->origin.length_ns += delivery->end_ns - delivery->start_ns;

    size_t size = wire__delivery__get_packed_size(delivery);
    push(spool, (struct spooled){.record = {delivery->sequence, delivery->segment, .size = size},
                                 .end_ns = delivery->end_ns,
                                 .packed = allocate(size, 1)});
    wire__delivery__pack(delivery, spool->newest->packed);
    if (!spool->unsaved)
        spool->unsaved = spool->newest;
    spool->size += size;
    spool->size_in_memory += size;
    spool->segment_size = (starts_segment ? 0 : spool->segment_size) + size;
    int cause = 0; // Dropping makes room on a full disk, and the next try would hide why.
    while (!is_within_limits(spool) && spool->oldest &&
           spool->oldest->record.segment != spool->segment) {
        cause = cause ? cause : spool->disk_errno;
        drop_through(spool, spool->oldest->record.segment);
    }
    spool->disk_errno = cause ? cause : spool->disk_errno;
}

void spool_adopt(struct spool *spool, struct spool_file *file)
{
    size_t before = spool->count;
    for (struct spool_record record = {0}; spool_file_next(file, &record);) {
        struct arena arena = {0};
        uint64_t last = spool->newest ? spool->newest->record.sequence : 0;
        if (record.sequence > last && spool_file_read(file, &record, &arena)) {
            push(spool, (struct spooled){.record = record,
                                         .follows_gap = record.sequence != last + 1,
                                         .file = file});
            spool->origin.sequence = MAX(spool->origin.sequence, record.sequence);
        }
        arena_fini(&arena);
    }
    if (spool->count == before)
        spool_file_remove(file);
    else
        spool->size += file->size;
}

bool spool_is_segment_large(const struct spool *spool)
{
    return spool->segment_size > MIN(spool->settings.limit / 8, LARGE_SEGMENT_SIZE);
}

bool spool_holds_up_to(const struct spool *spool, uint64_t sequence)
{
    return spool->oldest && spool->oldest->record.sequence <= sequence;
}

bool spool_holds_older_than(const struct spool *spool, int64_t time_ns)
{
    return spool->oldest && spool->oldest->end_ns < time_ns;
}

bool spool_holds_last(const struct spool *spool)
{
    return spool->newest && spool->newest->record.sequence == spool->origin.sequence;
}

void spool_acknowledge(struct spool *spool, uint64_t sequence)
{
    while (spool_holds_up_to(spool, sequence))
        remove_oldest(spool, spool_file_remove);
}

static void remember_run(struct spool *spool)
{
    struct map *runs = &spool->earlier_runs;
    // Any will do: few runs are ever resumed, and fewer after a thousand others.
    for (size_t i = spool->origin.run; runs->count >= MAX_EARLIER_RUNS; i++) {
        struct map_entry entry = runs->entries[i % runs->capacity];
        if (entry.value) {
            free(map_get_pointer(runs, entry.key));
            map_remove(runs, entry.key);
        }
    }
    free(map_get_pointer(runs, spool->origin.run));
    struct progress progress = {spool->origin.sequence, spool->origin.length_ns};
    map_put_pointer(runs, spool->origin.run, duplicate(&progress, sizeof progress));
}

void spool_change_run(struct spool *spool, uint64_t run)
{
    spool_acknowledge(spool, UINT64_MAX);
    if (spool->origin.sequence)
        remember_run(spool);
    *spool = (struct spool){spool->settings, spool->origin, .earlier_runs = spool->earlier_runs};
    const struct progress *earlier = map_get_pointer(&spool->earlier_runs, run);
    spool->origin.run = run;
    spool->origin.sequence = earlier ? earlier->sequence : 0;
    spool->origin.length_ns = earlier ? earlier->length_ns : 0;
}

void spool_fini(struct spool *spool)
{
    while (spool->oldest)
        remove_oldest(spool, spool_file_close);
    map_fini_freeing_values(&spool->earlier_runs);
}

static Wire__Delivery *load(const struct spooled *batch, struct arena *arena)
{
    const uint8_t *packed =
        batch->file ? spool_file_read(batch->file, &batch->record, arena) : batch->packed;
    return packed ? message_unpack(&wire__delivery__descriptor, packed, batch->record.size, arena)
                  : NULL;
}

// The coordinator steps over a gap only when we hold nothing before it.
static bool may_send(const struct spool *spool, uint64_t window)
{
    const struct spooled *batch = spool->unsent;
    return batch && (batch == spool->oldest ||
                     (!batch->follows_gap &&
                      batch->record.sequence - spool->oldest->record.sequence < window));
}

Wire__Delivery *spool_next(struct spool *spool, uint64_t window, struct arena *arena)
{
    while (may_send(spool, window)) {
        Wire__Delivery *delivery = load(spool->unsent, arena);
        if (delivery) {
            delivery->oldest = spool->oldest->record.sequence;
            spool->unsent = spool->unsent->next;
            return delivery;
        }
        spool->disk_errno = EIO;
        drop_through(spool, spool->unsent->record.segment);
    }
    return NULL;
}

void spool_rewind(struct spool *spool)
{
    spool->unsent = spool->oldest;
}
