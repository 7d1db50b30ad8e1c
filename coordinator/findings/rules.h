// What the rules share. A new kind of finding is a file here, and a row in findings.c.
#pragma once

#include "findings/findings.h"
#include "findings/line_sums.h"
#include "findings/run_stats.h"
#include "findings/source_lines.h"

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
    double work_seconds;  // the sum of all that is_work()
    double job_seconds;   // elapsed, without start-up
    size_t first_finding; // of this job
    size_t trainers;      // threads whose steps have been judged
    bool is_mostly_steps, has_hung, is_spilling;
    double leaked_kib; // by the process that leaks most
    bool wants_only_hangs;
};

typedef void rule(struct analysis *analysis);
rule find_deaths, find_gaps;
rule find_collector, find_cpu_starvation, find_gil_contention, find_gpu_starvation, find_hang,
    find_held_event_loop, find_hotspot, find_idleness, find_leaks, find_lock_contention,
    find_memory_peak, find_repeated_set_up, find_row_wise_work, find_serial_tasks,
    find_serial_waits, find_serialization, find_slow_ranks, find_slow_stage, find_slowing_work,
    find_small_tasks, find_spilling, find_start_up, find_stragglers, find_training;

// In rules.c.

struct finding *finding_add(struct analysis *analysis, const char *kind, enum gravity gravity);
struct finding *finding_add_problem(struct analysis *analysis, const char *kind,
                                    double saving_seconds);
struct finding *finding_of_kind(const struct analysis *analysis,
                                const char *kind); // this job's first, or null
// Each takes a clause in lower case, and keeps it as a sentence.
void finding_advise(struct analysis *analysis, struct finding *finding, const char *advice);
void finding_add_detail(struct analysis *analysis, struct finding *finding, const char *detail);
void finding_set_process(struct analysis *analysis, struct finding *finding, uint32_t process);
void finding_set_line(struct analysis *analysis, struct finding *finding, struct top_line top);
void finding_add_figure(struct finding *finding, const char *name, double value);
// Lists the best lines in the evidence, with their amounts under `unit`.
void finding_add_lines(struct analysis *analysis, struct finding *finding,
                       const struct line_sums *sums, const char *unit);

const char *text_of_line(const struct analysis *analysis, struct code_site site);
struct code_site site_of(const struct analysis *analysis, const struct tally *tally);
bool is_work(const struct analysis *analysis, const struct tally *tally);
typedef bool tally_filter(const struct analysis *analysis, const struct tally *tally);
double seconds_where(const struct analysis *analysis, tally_filter *is_chosen); // of threads
double elapsed_where(const struct analysis *analysis, tally_filter *is_chosen);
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
const char *say_share(struct analysis *analysis, double elapsed_seconds); // of the job's time
const char *say_function(struct analysis *analysis, uint32_t frame);      // its name alone
const char *say_line_and_task(struct analysis *analysis, struct top_line top);
