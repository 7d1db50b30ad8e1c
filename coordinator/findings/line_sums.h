// Which line has the most of something.
#pragma once

#include "facts/code_sites.h"

struct line_part {
    uint32_t site;
    uint32_t group; // a string
    double amount;  // may be negative, so that sums can hold a difference
};

// Zeroed is empty.
struct line_sums {
    ARRAY(struct line_part) parts;
    struct map indexes; // plus 1
    double sum;
};

struct top_line {
    struct code_site site; // this and the group are those that gave the line the most
    uint32_t group;
    double amount; // of the whole line; 0 if there is none
};

void line_sums_add(struct line_sums *sums, struct line_part part);
void line_sums_fini(struct line_sums *sums);

// Fills `tops` with the best lines, and returns how many have more than nothing.
size_t line_sums_rank(const struct line_sums *sums, const struct code_sites *sites, size_t wanted,
                      struct top_line tops[]);
struct top_line line_sums_top(const struct line_sums *sums, const struct code_sites *sites);
// The function whose lines have the most together, as a site with no line.
struct top_line line_sums_top_function(const struct line_sums *sums,
                                       const struct code_sites *sites);
