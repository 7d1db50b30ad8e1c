// The flags that shape a run, for profcoord and `profctl record`.
#pragma once

#include "common/options.h"
#include "export/export.h"
#include "model/role.h"
#include "ray/watch.h"
#include "store/recording.h"

#define NOT_GIVEN (-1)
#define LIFTED (-2) // a limit
#define MAX_QUOTA 1000000

struct run_flags {
    const char *out, *upload;
    const char *otlp, *metrics; // a URL and an address, or null
    bool is_continuous;
    int64_t keep_detail_ns, keep_bytes; // or 0
    double rate, cpu_budget;
    int64_t nodes, gpu_nodes, max_targets;
    unsigned include;
    int native; // a Wire__Native
    bool is_paused, has_no_source, has_whole_source;
    unsigned exports; // a bit for each format
    int split;        // 0 for none
    int64_t duration_ns, stop_timeout_ns, lend_after_ns, rotate_ns, keep_ns;
    text_list labels; // the owner frees it
    struct ray_settings ray;
};

#define RUN_FLAGS_INIT                                                               \
    {                                                                                \
        .cpu_budget = NOT_GIVEN, .nodes = NOT_GIVEN, .gpu_nodes = NOT_GIVEN,         \
        .max_targets = NOT_GIVEN, .rotate_ns = NOT_GIVEN, .keep_ns = NOT_GIVEN,      \
        .native = NOT_GIVEN, .stop_timeout_ns = 10 * SECOND, .lend_after_ns = MINUTE \
    }

extern const char *const native_names[]; // ends with NULL

// clang-format off
#define RESULT_OPTIONS(flags)                                                                      \
    {"out", .value_name = "RUN", .text = &(flags)->out,                                            \
     .help = "the run's folder (default: a new profcoord-DATE-TIME)"},                             \
    {"export", .value_name = "FORMAT", .choice_set = &(flags)->exports, .choices = format_names,   \
     .help = "also write these at the stop"},                                                      \
    SPLIT_OPTION(&(flags)->split),                                                                 \
    {"upload", .value_name = "URL", .text = &(flags)->upload,                                      \
     .help = "then copy the run into this s3:// or https:// folder"}

#define SAMPLING_OPTIONS(flags)                                                                    \
    RESULT_OPTIONS(flags),                                                                         \
    {"rate", .value_name = "HZ", .decimal = &(flags)->rate, .min = 1, .max = 100000, .unit = "Hz", \
     .help = "samples a second (default 100)"},                                                    \
    {"native", .value_name = "HOW", .choice = &(flags)->native, .choices = native_names,           \
     .is_switch = true, .help = "also show C, C++ and Rust frames; ptrace stops the job briefly"}, \
    {"duration", .value_name = "T", .duration_ns = &(flags)->duration_ns, .min = 1,                \
     .help = "stop after T, such as 90, 5m or 1h30m"},                                             \
    {"keep", .value_name = "T", .duration_ns = &(flags)->keep_ns,                                  \
     .help = "hold only the last T, as a flight recorder does"},                                   \
    {"max-targets", .value_name = "N", .integer = &(flags)->max_targets, .min = 1,                 \
     .max = MAX_QUOTA, .help = "sample only the N busiest workers of each node"},                  \
    {"cpu-budget", .value_name = "PERCENT", .decimal = &(flags)->cpu_budget, .max = 100,           \
     .unit = "%", .help = "slow down past this share of a core (default 5, or none with --rate)"}, \
    {"include", .value_name = "ROLE", .choice_set = &(flags)->include, .choices = role_names,      \
     .help = "also sample infrastructure of this role; repeatable"},                               \
    {"no-source", .flag = &(flags)->has_no_source, .help = "leave source text on the nodes"},      \
    {"whole-source", .flag = &(flags)->has_whole_source,                                           \
     .help = "store whole files, with any secret in them, and not masked excerpts"},               \
    LABEL_OPTION(&(flags)->labels, "label every process"),                                         \
    {"ray-dashboard", .value_name = "URL", .text = &(flags)->ray.dashboard,                        \
     .help = "where to read Ray's task events, or none (default: ask the raylet)"},                \
    {"ray-interval", .value_name = "T", .duration_ns = &(flags)->ray.interval_ns, .min = 1,        \
     .help = "read them every T (default: for at most 1% of the time)"}
// clang-format on

struct run_settings run_settings_default(void);
// Overrides the settings, which are the defaults or a resumed run's, with the flags that were
// given.
MUST_CHECK bool run_flags_apply(const struct run_flags *flags, struct run_settings *settings,
                                struct error *error);
// The same for a change during the run, which is a peer's and so may hold anything.
MUST_CHECK bool run_settings_change(struct run_settings *settings, const Wire__Change *change,
                                    struct error *error);
struct retention run_flags_retention(const struct run_flags *flags); // with --continuous
// --out, or a name that is not yet taken.
const char *run_flags_folder(const struct run_flags *flags, char name[PATH_MAX]);
