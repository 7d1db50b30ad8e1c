// A process being sampled: its threads, tasks, memory and counters.
#pragma once

#include "cpython/stack/stack.h"
#include "discovery/program.h"
#include "sampling/native_sampler.h"
#include "sampling/pacing.h"
#include "sampling/recorder.h"
#include "sampling/thread_table.h"

// All four must outlive the target.
struct target *target_create(struct program *program, struct recorder *recorder,
                             struct stack_reader *reader, struct native_scratch *scratch);
// Records that its threads are absent from now on.
void target_destroy(struct target *target);

// A target that takes more than its allowance sits out the next ticks.
MUST_CHECK enum target_outcome target_sample(struct target *target, int64_t now_ns,
                                             struct allowance allowance);
bool target_is_active(const struct target *target);   // lately
bool target_is_training(const struct target *target); // or running a model

// Completes the last tick's samples with the native stacks that have come since.
void target_settle(struct target *target);

void target_read_counters(struct target *target, int64_t now_ns);
void target_add_gpu_reading(struct target *target, struct reading reading);

// After a change of segment or of the program's process info. `from` holds the ids used so far.
void target_restate(struct target *target, const struct dictionary *from);

struct thread_context *target_context(struct target *target);
struct growth_watch *target_growth(struct target *target);

// Whether it may have made a file for spans since this was last true.
bool target_may_have_spans(struct target *target);
// Updates its program, if its stacks have told of that. True if the coordinator should hear of it.
bool target_refresh_program(struct target *target);
pid_t target_translate_tid(const struct target *target, pid_t inner); // 0 if it has no such thread
// `machine_kills` is what machine_oom_kills() said a little while ago.
struct exit_report *target_draft_exit_report(const struct target *target, int64_t machine_kills);
