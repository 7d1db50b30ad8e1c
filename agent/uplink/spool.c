#include "uplink/spool.h"

#include <stdlib.h>
#include <string.h>

static void remove_oldest(struct spool *spool)
{
    struct spooled *oldest = spool->oldest;
    spool->oldest = oldest->next;
    if (spool->unsent == oldest)
        spool->unsent = oldest->next;
    if (spool->newest == oldest)
        spool->newest = NULL;
    spool->count--;
    spool->size -= sizeof *oldest + oldest->delivery.batch.len;
    free(oldest);
}

// A batch means nothing without the earlier ones of its segment.
static void drop_oldest_segment(struct spool *spool)
{
    uint64_t segment = spool->oldest->delivery.segment;
    for (; spool->oldest && spool->oldest->delivery.segment == segment; spool->dropped++)
        remove_oldest(spool);
}

void spool_add(struct spool *spool, const Wire__Delivery *delivery, bool starts_segment,
               size_t limit)
{
    struct spooled *added = allocate(1, sizeof *added + delivery->batch.len);
    added->delivery = *delivery;
    added->delivery.sequence = ++spool->sequence;
    if (starts_segment)
        spool->segment = spool->sequence;
    added->delivery.segment = spool->segment;
    added->delivery.batch.data = memcpy(added->batch, delivery->batch.data, delivery->batch.len);
    added->tally = *delivery->tally;
    added->delivery.tally = &added->tally;
    if (delivery->probe) {
        added->probe = *delivery->probe;
        added->delivery.probe = &added->probe;
    }

    *(spool->newest ? &spool->newest->next : &spool->oldest) = added;
    spool->newest = added;
    if (!spool->unsent)
        spool->unsent = added;
    spool->count++;
    spool->size += sizeof *added + delivery->batch.len;
    while (spool->size > limit && spool->oldest->delivery.segment != spool->segment)
        drop_oldest_segment(spool);
}

void spool_acknowledge(struct spool *spool, uint64_t sequence)
{
    while (spool->oldest && spool->oldest->delivery.sequence <= sequence)
        remove_oldest(spool);
}

void spool_clear(struct spool *spool)
{
    spool_acknowledge(spool, UINT64_MAX);
    *spool = (struct spool){0};
}

Wire__Delivery *spool_next(struct spool *spool, uint64_t window)
{
    struct spooled *next = spool->unsent;
    if (!next || next->delivery.sequence - spool->oldest->delivery.sequence >= window)
        return NULL;
    spool->unsent = next->next;
    next->delivery.oldest = spool->oldest->delivery.sequence;
    return &next->delivery;
}

void spool_rewind(struct spool *spool)
{
    spool->unsent = spool->oldest;
}
