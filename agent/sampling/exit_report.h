// What is known of a target's end. It is drafted when the target can no longer be read, and sent
// once the process is seen to be dead, which for a large one can be seconds later.
#pragma once

#include "discovery/program.h"
#include "sampling/memory_attribution.h"

// `machine_kills` is what machine_oom_kills() said just before.
struct exit_report *exit_report_create(const struct memory_attribution *rss,
                                       const thread_list *threads,
                                       const struct thread_context *context, int64_t machine_kills);
void exit_report_destroy(struct exit_report *report);

void exit_report_send(struct exit_report *report, const struct program *program,
                      struct recorder *recorder);
