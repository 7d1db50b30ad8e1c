#include "findings/elapsed.h"

// Each gets what those before it have left of a bucket.
enum claim {
    CLAIM_OF_WORK,
    CLAIM_OF_A_HELPER, // a thread that works for a task
    CLAIM_OF_A_MAIN_WAIT,
    CLAIM_OF_AN_IDLE_LOOP,
    CLAIM_OF_BACKGROUND_WORK, // and of a main thread's sleep, which may be polling for that
    CLAIM_OF_A_BACKGROUND_WAIT,
    NO_CLAIM,
};

static enum claim claim_of(const struct profile *profile, const struct tally *tally)
{
    struct code_site site = code_sites_get(&profile->sites, tally->site);
    bool is_background = tally->role > THREAD_ROLE_MAIN;
    if (code_site_is_start_up(site))
        return tally->state < STATE_BLOCKED ? CLAIM_OF_WORK : CLAIM_OF_A_MAIN_WAIT;
    if (is_background && tally->group && site.is_own &&
        (tally->state < STATE_BLOCKED || !site.delegates))
        return CLAIM_OF_A_HELPER;
    if (tally_is_work(profile, tally, false))
        return is_background ? CLAIM_OF_BACKGROUND_WORK : CLAIM_OF_WORK;
    if (site.is_serving && site.callee)
        return NO_CLAIM;
    if (site.is_own && site.runs_a_loop && tally->role == THREAD_ROLE_MAIN)
        return CLAIM_OF_AN_IDLE_LOOP;
    if (!site.is_own || site.activity == ACTIVITY_QUEUEING ||
        (site.delegates && site.activity != ACTIVITY_LOADING))
        return NO_CLAIM;
    if (is_background)
        return tally->role == THREAD_ROLE_ACTIVE && tally->state != STATE_LOCK
                   ? CLAIM_OF_A_BACKGROUND_WAIT
                   : NO_CLAIM;
    return tally->state == STATE_SLEEP ? CLAIM_OF_BACKGROUND_WORK : CLAIM_OF_A_MAIN_WAIT;
}

void elapsed_share_out(struct run_stats *stats, const struct aggregate *sums)
{
    enum claim *claims = allocate(sums->count + 1, sizeof *claims);
    for (size_t row = 0; row < sums->count; row++)
        claims[row] = claim_of(stats->profile, &stats->tallies.items[row]);
    for (int bucket = 0; bucket < BUCKETS; bucket++) {
        double claimed_ns[NO_CLAIM + 1] = {0}, granted[NO_CLAIM + 1] = {0};
        for (size_t row = 0; row < sums->count; row++)
            claimed_ns[claims[row]] += aggregate_get_at(sums, row, bucket, FIELD_WALL_NS);
        double left_ns = SECOND * time_range_overlap_seconds(
                                      time_grid_slice(stats->buckets, bucket), stats->whole);
        for (enum claim claim = CLAIM_OF_WORK; claim < NO_CLAIM; claim++) {
            granted[claim] = claimed_ns[claim] > 0 ? MIN(left_ns / claimed_ns[claim], 1) : 0;
            left_ns = MAX(left_ns - claimed_ns[claim], 0);
        }
        for (size_t row = 0; row < sums->count; row++)
            stats->tallies.items[row].elapsed +=
                granted[claims[row]] * aggregate_get_at(sums, row, bucket, FIELD_WALL_NS) / SECOND;
    }
    free(claims);
}
