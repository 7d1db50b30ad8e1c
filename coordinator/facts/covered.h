// The ranges of time in which nodes were sampled, and how well each is placed in time.
#pragma once

#include "facts/facts.h"
#include "model/dictionary.h"

#define NO_BOUND MAX_AMOUNT // on a clock's error, for want of probes

struct covered {
    uint32_t node; // as in a process's row
    struct time_range time;
    int64_t clock_error_ns, period_ns;
};

typedef ARRAY(struct covered) covered_list;

void covered_add_facts(covered_list *list, const struct facts *facts,
                       const struct dictionary *dictionary);
void covered_to_facts(const covered_list *list, struct dictionary *dictionary, struct facts *facts);
// Joins those that meet, and sorts them by node and time.
void covered_join(covered_list *list);
// In a joined list: the node's last that starts by that time. Zeroed if there is none.
struct time_range covered_find(const covered_list *list, uint32_t node, int64_t time_ns);
