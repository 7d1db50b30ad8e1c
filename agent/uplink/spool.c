#include "uplink/spool.h"

#include "proto/message.h"

#include <stdlib.h>

static void remove_oldest(struct spool *spool)
{
    struct spooled *oldest = spool->oldest;
    spool->oldest = oldest->next;
    if (spool->unsent == oldest)
        spool->unsent = oldest->next;
    if (spool->newest == oldest)
        spool->newest = NULL;
    spool->count--;
    spool->size -= sizeof *oldest + oldest->size;
    free(oldest);
}

// A batch means nothing without the earlier ones of its segment.
static void drop_oldest_segment(struct spool *spool)
{
    uint64_t segment = spool->oldest->segment;
    for (; spool->oldest && spool->oldest->segment == segment; spool->dropped++)
        remove_oldest(spool);
}

void spool_add(struct spool *spool, Wire__Delivery *delivery, bool starts_segment, size_t limit)
{
    delivery->sequence = ++spool->sequence;
    delivery->segment = spool->segment = starts_segment ? spool->sequence : spool->segment;
    size_t size = wire__delivery__get_packed_size(delivery);
    struct spooled *added = allocate(1, sizeof *added + size);
    *added = (struct spooled){NULL, delivery->sequence, delivery->segment, size};
    wire__delivery__pack(delivery, added->packed);

    *(spool->newest ? &spool->newest->next : &spool->oldest) = added;
    spool->newest = added;
    if (!spool->unsent)
        spool->unsent = added;
    spool->count++;
    spool->size += sizeof *added + size;
    while (spool->size > limit && spool->oldest->segment != spool->segment)
        drop_oldest_segment(spool);
}

void spool_acknowledge(struct spool *spool, uint64_t sequence)
{
    while (spool->oldest && spool->oldest->sequence <= sequence)
        remove_oldest(spool);
}

void spool_clear(struct spool *spool)
{
    spool_acknowledge(spool, UINT64_MAX);
    *spool = (struct spool){0};
}

Wire__Delivery *spool_next(struct spool *spool, uint64_t window, struct arena *arena)
{
    struct spooled *next = spool->unsent;
    if (!next || next->sequence - spool->oldest->sequence >= window)
        return NULL;
    spool->unsent = next->next;
    Wire__Delivery *delivery =
        message_unpack(&wire__delivery__descriptor, next->packed, next->size, arena);
    delivery->oldest = spool->oldest->sequence;
    return delivery;
}

void spool_rewind(struct spool *spool)
{
    spool->unsent = spool->oldest;
}
