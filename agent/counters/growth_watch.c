#include "counters/growth_watch.h"

#include "common/clock.h"

#define WINDOW_NS (500 * MILLISECOND)
#define MIN_INTERVAL_NS SECOND
#define LONG_INTERVAL_NS (10 * MINUTE)
#define MIN_RISE_KIB 128
#define MIN_RISES 2
#define MIN_GROWTH_KIB (12 * (int64_t)KIB)
#define LARGE_GROWTH_KIB (64 * (int64_t)KIB)
#define NEAR_LIMIT 0.7

void growth_watch_note(struct growth_watch *watch, int64_t now_ns, struct rss rss,
                       bool is_importing)
{
    watch->rss = rss;
    watch->least_kib = MIN(watch->least_kib, rss.private_kib);
    if (is_importing && !watch->counted_ns) {
        watch->base_kib = watch->highest_floor_kib = rss.private_kib;
        watch->rises = 0;
    }
    if (now_ns < watch->window_end_ns)
        return;
    watch->floor_kib = watch->least_kib;
    watch->has_settled = watch->floor_kib < watch->highest_floor_kib + MIN_RISE_KIB;
    watch->rises += !watch->has_settled;
    watch->highest_floor_kib = watch->has_settled ? watch->highest_floor_kib : watch->floor_kib;
    if (!watch->window_end_ns)
        watch->base_kib = watch->highest_floor_kib = rss.private_kib;
    watch->window_end_ns = now_ns + WINDOW_NS;
    watch->least_kib = rss.private_kib;
}

bool growth_watch_is_near_limit(const struct growth_watch *watch)
{
    return watch->rss.limit_kib &&
           (double)rss_total_kib(watch->rss) >= NEAR_LIMIT * (double)watch->rss.limit_kib;
}

// Each takes half as much growth again as all before it, so that a steady leak costs few.
double growth_watch_urgency(const struct growth_watch *watch, int64_t now_ns)
{
    int64_t waited_ns = watch->counted_ns ? now_ns - watch->counted_ns : LONG_INTERVAL_NS;
    int64_t counted_kib = MAX(watch->counted_floor_kib, watch->base_kib),
            grown_kib = watch->floor_kib - counted_kib,
            step_kib = waited_ns >= LONG_INTERVAL_NS ? 0 : (counted_kib - watch->base_kib) / 2;
    if (waited_ns < MIN_INTERVAL_NS)
        return 0;
    if (growth_watch_is_near_limit(watch) &&
        rss_total_kib(watch->rss) >= watch->counted_kib + watch->rss.limit_kib / 10)
        return (double)(rss_total_kib(watch->rss) * (int64_t)KIB);
    bool keeps_growing = watch->rises >= MIN_RISES && grown_kib >= MAX(step_kib, MIN_GROWTH_KIB),
         has_grown = watch->has_settled && grown_kib >= MAX(watch->floor_kib / 5, LARGE_GROWTH_KIB);
    return keeps_growing || has_grown ? (double)(watch->floor_kib - watch->base_kib) : 0;
}

void growth_watch_count(struct growth_watch *watch, int64_t now_ns)
{
    watch->counted_ns = now_ns;
    watch->counted_floor_kib = watch->highest_floor_kib;
    watch->counted_kib = MAX(watch->counted_kib, rss_total_kib(watch->rss));
    watch->rises = 0;
}
