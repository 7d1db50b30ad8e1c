// Findings as JSON, and from that as text, so that a summary from afar prints like one of our own.
#pragma once

#include "findings/findings.h"

#include <stdio.h>

cJSON *findings_to_json(const struct findings *findings); // the caller's
// Ends with a blank line, if there are any. A report gives its page's path, or ""; it then
// has links, and is wrapped even if it is not for a terminal. Others give null.
void findings_print(const cJSON *findings, const char *page, FILE *stream);
