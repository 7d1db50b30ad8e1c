// A run at a glance: summary.json, and what `profctl status` and `stop` hear. docs/cli.md lists the
// fields, which are only ever added to.
#pragma once

#include "findings/findings.h"
#include "json/json.h"

#define SUMMARY_FILE "summary.json"
#define TIMELINE_FILE "timeline.pftrace"
#define PROCESSES_FOLDER "processes"
#define EXPORT_STEM "profile"
#define REPORT_FILE "report.html"

// The caller owns it. Causes are as for findings_init(). In a large run, each node's `processes`
// is raw text, which can only be printed.
cJSON *summary_create(struct profile *profile, bool wants_causes);

// Its fields from `run` to `settings`.
void summary_describe_run(const struct profile *profile, cJSON *summary);

void json_add_coverage(cJSON *object, const struct node_coverage *coverage);

// Logs what a finished run holds and lacks, and returns the exit status for it.
int summary_conclude(const cJSON *summary);
// The two halves of that.
void summary_print_findings(const cJSON *summary);
int summary_log_outcome(const cJSON *summary);
