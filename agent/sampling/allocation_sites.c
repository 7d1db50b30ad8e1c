#include "sampling/allocation_sites.h"

#define FAULTS_OF_A_QUICK_SITE 2
#define TICKS_FOR_A_SLOW_SITE 8 // only what has stood still for so long is surely where it was
#define STEADY_TICKS 3
#define RISES_OF_A_SERIES 3
#define QUICK_BYTES (256 * (int64_t)KIB)
#define LONG_BYTES (8 * (int64_t)MIB) // take a good part of a tick
#define MAX_RISES_UNCAUGHT 64
#define WEIGHT_ON_THE_WAY 8

// Where two stacks part.
struct fork {
    uint32_t common;
    struct frame a, b; // the next of each; zeroed if it ends there
};

static struct frame leaf_of(const struct dictionary *dictionary, uint32_t stack)
{
    return stack ? dictionary_frame(dictionary, dictionary_stack(dictionary, stack).frame)
                 : (struct frame){0};
}

static struct fork find_fork(const struct dictionary *dictionary, uint32_t a, uint32_t b)
{
    uint32_t below_a = EMPTY_STACK, below_b = EMPTY_STACK;
    while (a != b) {
        if (a > b)
            a = dictionary_stack(dictionary, below_a = a).parent;
        else
            b = dictionary_stack(dictionary, below_b = b).parent;
    }
    return (struct fork){a, leaf_of(dictionary, below_a), leaf_of(dictionary, below_b)};
}

static bool is_within_a_function(struct fork fork)
{
    return fork.a.file && fork.a.function == fork.b.function && fork.a.file == fork.b.file;
}

static bool comes_before(const struct dictionary *dictionary, uint32_t a, uint32_t b)
{
    struct fork fork = find_fork(dictionary, a, b);
    return is_within_a_function(fork) && fork.a.line < fork.b.line;
}

static uint32_t add_without_line(struct dictionary *dictionary, uint32_t parent, struct frame frame)
{
    frame.line = 0;
    return dictionary_add_stack(dictionary,
                                (struct stack){parent, dictionary_add_frame(dictionary, frame)});
}

static uint32_t stack_at(const struct allocation_sites *sites, uint32_t ticks_ago)
{
    return sites
        ->recent[(sites->ticks - 1 - MIN(ticks_ago, sites->ticks - 1)) % COUNT_OF(sites->recent)];
}

static bool is_in_a_series(const struct allocation_sites *sites)
{
    return sites->rises - sites->series_at_rise >= RISES_OF_A_SERIES;
}

// What the last stacks have in common. One that shares nothing was torn, or of other work, and so
// is one from before a series.
static uint32_t find_scope(const struct allocation_sites *sites, struct dictionary *dictionary,
                           uint32_t ticks)
{
    if (is_in_a_series(sites))
        ticks = MIN(ticks, sites->ticks - sites->series_at_tick + 1);
    uint32_t scope = stack_at(sites, 0);
    for (uint32_t i = 1; i < ticks; i++) {
        struct fork fork = find_fork(dictionary, scope, stack_at(sites, i));
        scope = is_within_a_function(fork) ? add_without_line(dictionary, fork.common, fork.a)
                : fork.common              ? fork.common
                                           : scope;
    }
    return scope;
}

void allocation_sites_note(struct allocation_sites *sites, uint32_t stack)
{
    sites->recent[sites->ticks++ % COUNT_OF(sites->recent)] = stack;
}

static uint32_t catch_at(struct allocation_sites *sites, uint32_t stack, bool is_quick)
{
    struct allocation_site *site = sites->sites;
    for (struct allocation_site *each = site; each < sites->sites + COUNT_OF(sites->sites); each++)
        if (site->stack != stack &&
            (each->stack == stack || each->caught_at_rise < site->caught_at_rise))
            site = each;
    if (site->stack != stack)
        *site = (struct allocation_site){.stack = stack};
    site->visits += !site->catches++ || site->caught_at_tick + 1 < sites->ticks;
    site->caught_at_tick = sites->ticks;
    site->caught_at_rise = sites->rises;
    site->is_quick = is_quick;
    return stack;
}

// One that has been visited only once may have been the job's start.
static uint32_t weigh(const struct allocation_sites *sites, const struct dictionary *dictionary,
                      const struct allocation_site *site, int64_t bytes)
{
    uint32_t now = stack_at(sites, 0), earlier = stack_at(sites, 1);
    if (!site->stack || sites->rises - site->caught_at_rise > MAX_RISES_UNCAUGHT)
        return 0;
    if (site->is_quick && site->caught_at_tick + 1 == sites->ticks)
        return UINT32_MAX;
    struct fork fork = find_fork(dictionary, site->stack, now);
    if ((site->is_quick && bytes < QUICK_BYTES) || !(fork.common || is_within_a_function(fork)))
        return 0;
    bool is_on_the_way =
        (site->stack == earlier || comes_before(dictionary, earlier, site->stack)) &&
        (site->stack == now || comes_before(dictionary, site->stack, now));
    return is_on_the_way ? WEIGHT_ON_THE_WAY * site->visits : site->visits - 1;
}

uint32_t allocation_sites_blame(struct allocation_sites *sites, struct dictionary *dictionary,
                                int64_t bytes, uint64_t faults_now, bool has_huge_pages)
{
    if (!sites->rises || sites->ticks - sites->rose_at_tick > COUNT_OF(sites->recent)) {
        sites->series_at_rise = sites->rises;
        sites->series_at_tick = sites->ticks;
    }
    sites->rises++;
    sites->rising_ticks = sites->rose_at_tick + 1 == sites->ticks ? sites->rising_ticks + 1 : 1;
    sites->rose_at_tick = sites->ticks;
    // Huge pages fault too seldom to be caught. But a long allocation on both sides of a tick was
    // under way during it.
    bool spans_a_tick =
        sites->rising_ticks > 1 && bytes >= LONG_BYTES && sites->last_bytes >= QUICK_BYTES;
    sites->last_bytes = bytes;
    if (spans_a_tick && has_huge_pages && !faults_now)
        return catch_at(sites, stack_at(sites, 1), true);
    if (faults_now >= (has_huge_pages ? 1 : FAULTS_OF_A_QUICK_SITE))
        return catch_at(sites, stack_at(sites, 0), true);
    if (faults_now) {
        uint32_t scope = find_scope(sites, dictionary, TICKS_FOR_A_SLOW_SITE);
        return is_in_a_series(sites) ? catch_at(sites, scope, false) : scope;
    }

    uint32_t best = EMPTY_STACK, most = 0;
    for (const struct allocation_site *site = sites->sites;
         site < sites->sites + COUNT_OF(sites->sites); site++) {
        uint32_t weight = weigh(sites, dictionary, site, bytes);
        best = weight > most ? site->stack : best;
        most = MAX(most, weight);
    }
    if (best)
        return best;
    if (sites->rising_ticks >= STEADY_TICKS)
        return find_scope(sites, dictionary, MIN(sites->rising_ticks, TICKS_FOR_A_SLOW_SITE));
    uint32_t scope = find_scope(sites, dictionary, COUNT_OF(sites->recent));
    return scope ? add_without_line(dictionary, dictionary_stack(dictionary, scope).parent,
                                    leaf_of(dictionary, scope))
                 : scope;
}
