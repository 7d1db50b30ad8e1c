// The checks of `profctl doctor`, as JSON and as text.
#pragma once

#include "wire/link.pb-c.h"

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdio.h>

// Appends to the array. The checkup may be a peer's. `node` is "" for this machine.
void checks_add(cJSON *checks, const char *node, const Wire__Checkup *checkup);
bool checks_have_failure(const cJSON *checks);
// The worst first, and those of several nodes together.
void checks_print(const cJSON *checks, FILE *stream);
