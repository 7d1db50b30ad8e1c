// Page faults show where memory is first touched. That misleads if a leak reuses what another line
// has just freed, so a line that names the holder, and adds to it, is the better evidence.
#include "findings/leak_origin.h"

#include "common/text.h"
#include "findings/retained_memory.h"

#include <ctype.h>
#include <string.h>

#define MIN_SHARE 0.33       // of the leak
#define MAX_TAKEN_PER_KEPT 4 // past this, what a line seems to keep is mostly error

static bool is_in_a_name(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static bool is_an_addition(const char *rest)
{
    static const char *const ways[] = {".append",      ".add(", ".extend(", ".insert(", ".update(",
                                       ".setdefault(", ".put",  " +=",      " |="};
    bool is_an_item = *rest == '[';
    for (int depth = 0; *rest && (depth || *rest == '['); rest++)
        depth += (*rest == '[') - (*rest == ']');
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        if (text_starts_with(rest, ways[i]))
            return true;
    return is_an_item && text_starts_with(rest, " = ");
}

static bool adds_to(const char *line, const char *name)
{
    for (const char *at = line; *name && (at = strcasestr(at, name)); at++)
        if ((at == line || !is_in_a_name(at[-1])) && is_an_addition(at + strlen(name)))
            return true;
    return false;
}

static double sum_rises(const struct aggregate *by_site, const struct code_sites *sites,
                        uint32_t function)
{
    double kib = 0;
    for (size_t row = 0; row < by_site->count; row++)
        if (code_sites_get(sites, *aggregate_key(by_site, row)).function == function)
            kib += aggregate_get(by_site, row, FIELD_GROWTH_KIB);
    return kib * KIB;
}

void leak_origin_find(struct analysis *analysis, uint32_t process, struct time_range when,
                      double bytes, const char *holder, struct leak_origin *origin)
{
    *origin = (struct leak_origin){0};
    origin->start_up_bytes =
        retained_memory_sum(analysis->profile, process, when, &origin->retained).start_up_bytes;
    struct aggregate sums;
    query_run(analysis->profile,
              &(struct query){FACTS_SAMPLES,
                              {when, ONLY_PROCESS(process)},
                              {TALLY_LABELS},
                              .metrics = FIELD(WALL_NS) | FIELD(GROWTH_KIB)},
              &sums);
    const char *name = holder && strrchr(holder, '.') ? strrchr(holder, '.') + 1 : "";
    struct line_sums additions = {0};
    for (size_t row = 0; row < sums.count; row++) {
        struct tally tally = tally_of(&sums, row);
        if (adds_to(text_of_line(analysis, code_sites_get(analysis->sites, tally.site)), name))
            line_sums_add(&additions, (struct line_part){tally.site, tally.group, tally.seconds});
    }
    struct top_line top = retained_memory_top(&origin->retained, analysis);
    if (top.amount < MIN_SHARE * bytes)
        top = line_sums_top_function(&origin->retained, analysis->sites);
    origin->added = line_sums_top(&additions, analysis->sites);
    bool is_credible =
        top.amount >= MIN_SHARE * bytes &&
        sum_rises(&sums, analysis->sites, top.site.function) <= MAX_TAKEN_PER_KEPT * bytes;
    const char *call = say(analysis, "%s(", say_function(analysis, top.site.frame));
    if (is_credible &&
        (origin->added.amount <= 0 || strstr(text_of_line(analysis, origin->added.site), call)))
        origin->made = top;
    line_sums_fini(&additions);
    aggregate_fini(&sums);
}
