// The page, in one file that needs nothing else.
#pragma once

#include "export/page/dataset.h"

// It asks its server for data.
void html_write_served(bool has_two_runs, FILE *stream);
// It has the later side's whole report, and opens on the comparison.
MUST_CHECK bool html_write_comparison(struct comparison *comparison, FILE *stream,
                                      struct error *error);
