#include "cluster/intake.h"

#include "wire/message.h"

#include <string.h>

#define MAX_NAME_SIZE 255
#define MAX_DEATHS 16384  // more than fit in an agent's batch
#define MAX_SOURCES 16384 // the same
#define MAX_CENSUSES 256
#define MAX_CENSUS_TYPES 4096
#define MAX_CENSUS_HOLDERS 256
#define MAX_PATH_SIZE (8 * KIB)
#define MAX_COUNT (UINT64_C(1) << 40)
#define MAX_BATCH_SIZE (16 * MIB) // expanded; an agent aims for 2 MiB

static bool is_time(int64_t time_ns)
{
    return time_ns >= 0 && time_ns <= MAX_TIME_NS;
}

bool intake_check_poll(const Wire__Poll *poll, struct error *error)
{
    const Wire__Node *node = poll->node;
    if (!node || !*node->name || !node->instance)
        return FAIL(error, "a poll must name its node and instance");
    if (!is_time(node->age_ns) || !is_time(poll->length_ns) || poll->batches > MAX_COUNT)
        return FAIL(error, "a poll has an impossible age or count");
    if (poll->inventory && poll->inventory->n_entries > MAX_INVENTORY_ENTRIES)
        return FAIL(error, "a node may list at most %d processes", MAX_INVENTORY_ENTRIES);
    return (strlen(node->name) <= MAX_NAME_SIZE && strlen(node->machine) <= MAX_NAME_SIZE &&
            strlen(node->host) <= MAX_NAME_SIZE && strlen(node->boot_id) <= MAX_NAME_SIZE) ||
           FAIL(error, "a node's names may have at most %d bytes", MAX_NAME_SIZE);
}

bool intake_check_censuses(Wire__Census *const *censuses, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (i == MAX_CENSUSES || !censuses[i]->process || !is_time(censuses[i]->time_ns) ||
            censuses[i]->n_types > MAX_CENSUS_TYPES || censuses[i]->n_holders > MAX_CENSUS_HOLDERS)
            return FAIL(error,
                        "there are too many censuses, or one is too large or has no process");
    return true;
}

bool intake_check_delivery(const Wire__Delivery *delivery, struct error *error)
{
    const Wire__Tally *tally = delivery->tally;
    if (!delivery->segment || delivery->segment > delivery->sequence ||
        delivery->sequence > MAX_COUNT)
        return FAIL(error, "a batch has an impossible sequence");
    if (!is_time(delivery->start_ns) || !is_time(delivery->end_ns) ||
        !is_time(delivery->earlier_ns) || !is_time(delivery->real_end_ns) ||
        delivery->end_ns < delivery->start_ns || delivery->period_ns < MIN_PERIOD_NS ||
        delivery->period_ns > MAX_PERIOD_NS)
        return FAIL(error, "a batch has impossible times");
    if (expanded_size(delivery->batch.data, delivery->batch.len) > MAX_BATCH_SIZE)
        return FAIL(error, "a batch must be a zstd frame that expands to at most 16 MiB");
    for (size_t i = 0; i < delivery->n_sources; i++)
        if (i == MAX_SOURCES || (i >= MAX_EXCERPTS && delivery->sources[i]->fingerprint.len) ||
            strlen(delivery->sources[i]->path) > MAX_PATH_SIZE ||
            strlen(delivery->sources[i]->commit) > MAX_NAME_SIZE)
            return FAIL(error, "a batch has too many source files, or one with too long a name");
    if (!intake_check_censuses(delivery->censuses, delivery->n_censuses, error))
        return false;
    if (delivery->n_deaths > MAX_DEATHS)
        return FAIL(error, "a batch may report at most %d deaths", MAX_DEATHS);
    for (size_t i = 0; i < delivery->n_deaths; i++)
        if (!delivery->deaths[i]->process || !is_time(delivery->deaths[i]->time_ns))
            return FAIL(error, "a batch has a death with no process or time");
    return (tally && is_time(tally->gap_ns) &&
            (tally->samples | tally->ticks | tally->late_ticks | tally->stack_reads |
             tally->torn_reads | tally->events | tally->native_reads | tally->native_misses) <
                MAX_COUNT) ||
           FAIL(error, "a batch has impossible counts");
}

bool intake_check_dump(const Wire__Dump *dump, struct error *error)
{
    return expanded_size(dump->batch.data, dump->batch.len) <= MAX_BATCH_SIZE ||
           FAIL(error, "a dump must be a zstd frame that expands to at most 16 MiB");
}

bool intake_measure_clock(const Wire__Probe *times, struct clock_probe *probe)
{
    if (!times || !is_time(times->sent_ns) || !is_time(times->arrived_ns) ||
        !is_time(times->answered_ns) || !is_time(times->returned_ns))
        return false;
    // Taking the two ways for equal is wrong by at most half the round trip.
    int64_t held_ns = times->answered_ns - times->arrived_ns;
    probe->monotonic_ns = (times->sent_ns + times->returned_ns) / 2;
    probe->offset_ns = (times->arrived_ns + times->answered_ns) / 2 - probe->monotonic_ns;
    probe->round_trip_ns = times->returned_ns - times->sent_ns - held_ns;
    return held_ns >= 0 && probe->round_trip_ns > 0;
}
