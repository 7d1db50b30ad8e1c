#include "findings/line_sums.h"

#define LINES_OF_FUNCTIONS 32 // the best, of which functions are summed

void line_sums_add(struct line_sums *sums, struct line_part part)
{
    uint64_t key = (uint64_t)part.site << 32 | part.group, number = map_get(&sums->indexes, key);
    sums->sum += part.amount;
    if (number) {
        sums->parts.items[number - 1].amount += part.amount;
    } else {
        array_push(&sums->parts, part);
        map_put(&sums->indexes, key, sums->parts.count);
    }
}

void line_sums_fini(struct line_sums *sums)
{
    array_fini(&sums->parts);
    map_fini(&sums->indexes);
    sums->sum = 0;
}

struct line {
    struct line_part best;
    double amount;
};

static int by_amount(const void *a, const void *b)
{
    const struct line *first = a, *second = b;
    int order = COMPARE(second->amount, first->amount);
    return order ? order : COMPARE(first->best.site, second->best.site);
}

size_t line_sums_rank(const struct line_sums *sums, const struct code_sites *sites, size_t wanted,
                      struct top_line tops[])
{
    struct intern frames = {0};
    ARRAY(struct line) lines = {0};
    array_each(part, &sums->parts) {
        uint32_t frame = code_sites_get(sites, part->site).frame;
        uint32_t index = intern_add(&frames, &frame, sizeof frame);
        array_extend_to(&lines, index);
        lines.items[index].amount += part->amount;
        if (part->amount > lines.items[index].best.amount)
            lines.items[index].best = *part;
    }
    array_sort(&lines, by_amount);
    size_t count = 0;
    array_each(line, &lines)
        if (count < wanted && line->amount > 0)
            tops[count++] = (struct top_line){code_sites_get(sites, line->best.site),
                                              line->best.group, line->amount};
    array_fini(&lines);
    intern_fini(&frames);
    return count;
}

struct top_line line_sums_top(const struct line_sums *sums, const struct code_sites *sites)
{
    struct top_line top = {0};
    line_sums_rank(sums, sites, 1, &top);
    return top;
}

struct top_line line_sums_top_function(const struct line_sums *sums, const struct code_sites *sites)
{
    struct top_line tops[LINES_OF_FUNCTIONS], best = {0};
    size_t count = line_sums_rank(sums, sites, COUNT_OF(tops), tops);
    for (size_t i = 0; i < count; i++) {
        struct top_line whole = tops[i];
        whole.site.frame = whole.site.function;
        for (size_t j = i + 1; j < count; j++)
            whole.amount += tops[j].site.function == whole.site.function ? tops[j].amount : 0;
        best = whole.amount > best.amount ? whole : best;
    }
    return best;
}
