// A run at a glance: summary.json, and what `profctl status` and `stop` hear. docs/cli.md lists the
// fields, which are only ever added to.
#pragma once

#include "diagnosis/findings.h"

#define SUMMARY_FILE "summary.json"
#define TIMELINE_FILE "timeline.pftrace"
#define PROCESSES_FOLDER "processes"
#define EXPORT_STEM "profile"
#define REPORT_FILE "report.html"

// The caller owns it. The survey may be null, as for findings_init().
cJSON *summary_create(const struct profile *profile, struct survey *survey);

// Its fields from `run` to `settings`.
void summary_describe_run(const struct profile *profile, cJSON *summary);

cJSON *json_add_object(cJSON *array);
void json_add_coverage(cJSON *object, const struct node_coverage *coverage);
// In bytes, or null for 0.
void json_add_memory(cJSON *object, const char *field, int64_t kib);

// Reads, as JSON gives them. A missing field is "", 0 or false.
const char *json_text(const cJSON *object, const char *field);
double json_number(const cJSON *object, const char *field);
bool json_flag(const cJSON *object, const char *field);
const cJSON *json_field(const cJSON *object, const char *field);
// The file appears only if it is whole. A null path is stdout.
MUST_CHECK bool json_write(const cJSON *json, const char *path, struct error *error);

// Logs what a finished run holds and lacks, and returns the exit status for it.
int summary_conclude(const cJSON *summary);
