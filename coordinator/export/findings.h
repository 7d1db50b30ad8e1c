// Findings as JSON, and from that as text, so that a summary from afar prints like one of our own.
#pragma once

#include "findings/findings.h"

#include <stdio.h>

cJSON *findings_to_json(const struct findings *findings); // the caller's
// Ends with a blank line, if there are any. With the page's path, each is followed by its link.
// They are wrapped for a terminal, and in a report also for a file.
void findings_print(const cJSON *findings, const char *page, bool is_a_report, FILE *stream);
