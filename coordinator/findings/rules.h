// What the rules share. A new kind of finding is a file here, and a row in findings.c.
#pragma once

#include "findings/findings.h"
#include "findings/line_sums.h"
#include "findings/run_stats.h"
#include "findings/source_lines.h"

#define WEIGHT_OF_HANG 5.0 // which names any death that caused it; the rest came after
#define WEIGHT_OF_DEATH 4.0
#define WEIGHT_OF_DANGER 3.0
#define WEIGHT_OF_LOSS 2.5
#define WEIGHT_OF_TRAINING 2.0 // plus half the share: steps show a cause, and the rest its symptoms
#define WEIGHT_OF_LEAK 1.95
#define WEIGHT_OF_CAUSE 1.0 // plus the share of the time that it costs
// Below that come what is merely so, such as a hotspot, by its share; and last of all:
#define WEIGHT_OF_REMARK 0.0

struct analysis {
    struct findings *findings;
    struct profile *profile;
    const struct coverage *coverage;

    // Only for the rules that find causes.
    struct run_stats *stats;
    const struct code_sites *sites;
    struct source_lines *source;
    bool counts_waits; // outside tasks too, since the job does little else
    double tick_seconds;
    double work_seconds; // the sum of all that is_work()
    size_t trainers;     // threads whose steps have been judged
    bool has_training_cause, has_hung, is_spilling;
    double leaked_kib; // by the process that leaks most
    bool wants_only_hangs;
};

typedef void rule(struct analysis *analysis);
rule find_deaths, find_gaps;
rule find_cpu_starvation, find_gil_contention, find_gpu_starvation, find_hang, find_held_event_loop,
    find_hotspot, find_idleness, find_leaks, find_memory_peak, find_serialization, find_slow_ranks,
    find_spilling, find_stragglers, find_training;

// In rules.c.

struct finding *finding_add(struct analysis *analysis, const char *kind, double weight);
void finding_set_process(struct analysis *analysis, struct finding *finding, uint32_t process);
void finding_set_line(struct analysis *analysis, struct finding *finding, struct top_line top);
void finding_add_figure(struct finding *finding, const char *name, double value);
// Lists the best lines in the evidence, with their amounts under `unit`.
void finding_add_lines(struct analysis *analysis, struct finding *finding,
                       const struct line_sums *sums, const char *unit);

const char *text_of_line(const struct analysis *analysis, struct code_site site);
bool is_work(const struct analysis *analysis, const struct tally *tally);
// Whether so much time holds enough samples to say anything.
bool is_enough(const struct analysis *analysis, double seconds);

// How much a tally's time counts.
struct scale {
    double (*weigh)(const struct analysis *analysis, const struct tally *tally,
                    const void *context);
    const void *context;
    const double *by_bucket; // a further factor for each; may be null
};

// Adds one process's weighted time by line.
void weigh_process(struct analysis *analysis, uint32_t process, struct time_range time,
                   struct scale scale, struct line_sums *sums);
struct time_range bucket_time(const struct analysis *analysis, size_t bucket);

// In wording.c. These texts are printable, and last as long as the findings.

const char *say(struct analysis *analysis, const char *format, ...) PRINTF_LIKE(2);
const char *say_string(struct analysis *analysis, uint32_t string);
const char *say_seconds(struct analysis *analysis, double seconds);
const char *say_memory(struct analysis *analysis, double kib);
const char *say_process(struct analysis *analysis, uint32_t process); // and its node
const char *say_wait(struct analysis *analysis,
                     struct code_site site); // what its line mostly waits on
const char *say_line(struct analysis *analysis, struct code_site site);
const char *say_line_and_task(struct analysis *analysis, struct top_line top);
