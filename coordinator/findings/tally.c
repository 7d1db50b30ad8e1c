#include "findings/tally.h"

uint32_t tally_group(uint32_t group, uint32_t task_source)
{
    return task_source == TASK_SOURCE_ASYNCIO ? EMPTY_STRING : group;
}

struct tally tally_of(const struct aggregate *answer, size_t row)
{
    const uint32_t *key = aggregate_key(answer, row);
    return (struct tally){tally_group(key[3], key[4]), key[0], key[1], key[2],
                          .seconds = aggregate_seconds(answer, row, FIELD_WALL_NS)};
}

bool tally_waits_for_a_helper(const struct profile *profile, const struct tally *tally)
{
    struct code_site site = code_sites_get(&profile->sites, tally->site);
    return tally->state == STATE_LOCK && site.is_plumbing && !site.is_own;
}

bool tally_is_work(const struct profile *profile, const struct tally *tally, bool counts_waits)
{
    return !tally_waits_for_a_helper(profile, tally) &&
           code_site_is_work(code_sites_get(&profile->sites, tally->site), tally->state,
                             tally->role, counts_waits);
}
