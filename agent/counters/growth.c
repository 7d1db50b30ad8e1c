#include "counters/growth.h"

#include <math.h>
#include <unistd.h>

#define MAX_PAGES_PER_PLAIN_FAULT 16

// What one page of page table maps.
int64_t growth_huge_page_bytes(void)
{
    return (int64_t)getpagesize() / 8 * getpagesize();
}

bool growth_is_of_huge_pages(int64_t bytes, uint64_t faults)
{
    return bytes / (int64_t)faults > MAX_PAGES_PER_PLAIN_FAULT * (int64_t)getpagesize();
}

// Filling huge pages takes one fault for each, in native code as a rule. Threads that make Python
// objects have hundreds of times as many faults, and bystanders one or two.
static struct suspect *likeliest_user_of_huge_pages(int64_t bytes, struct suspect *suspects,
                                                    size_t count)
{
    struct suspect *best = NULL;
    double pages = MAX((double)bytes / (double)growth_huge_page_bytes(), 1), least_doubt = INFINITY;
    for (struct suspect *each = suspects; each < suspects + count; each++) {
        if (each->attribute_bytes >= (int64_t)each->faults * growth_huge_page_bytes())
            continue;
        double doubt = fabs(log((double)each->faults / pages)) + (each->is_native ? 0 : 2);
        if (doubt < least_doubt) {
            least_doubt = doubt;
            best = each;
        }
    }
    return best;
}

static int64_t share_rise(int64_t bytes, struct suspect *suspects, size_t count)
{
    double faults = 0;
    for (size_t i = 0; i < count; i++)
        faults += (double)suspects[i].faults;
    // Some faults bring nothing new, and some of what they brought is gone again.
    double bytes_per_fault = MIN((double)bytes / MAX(faults, 1), getpagesize());
    for (size_t i = 0; i < count; i++)
        bytes -= suspects[i].attribute_bytes =
            (int64_t)((double)suspects[i].faults * bytes_per_fault);

    for (struct suspect *user; bytes >= growth_huge_page_bytes() / 2 &&
                               (user = likeliest_user_of_huge_pages(bytes, suspects, count));) {
        int64_t taken =
            MIN(bytes, (int64_t)user->faults * growth_huge_page_bytes() - user->attribute_bytes);
        user->attribute_bytes += taken;
        bytes -= taken;
    }
    return bytes;
}

static void share_fall(int64_t bytes, struct suspect *suspects, size_t count)
{
    double held = 0;
    for (size_t i = 0; i < count; i++)
        held += suspects[i].has_run ? (double)suspects[i].held_bytes : 0;
    double part = (double)bytes / MAX(held, (double)bytes);
    for (size_t i = 0; i < count; i++)
        suspects[i].attribute_bytes =
            suspects[i].has_run ? -(int64_t)((double)suspects[i].held_bytes * part) : 0;
}

int64_t growth_share(int64_t bytes, struct suspect *suspects, size_t count)
{
    if (bytes >= 0)
        return share_rise(bytes, suspects, count);
    share_fall(-bytes, suspects, count);
    return 0;
}
