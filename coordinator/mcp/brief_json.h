// JSON for a language model: on one line, of a bounded size, and with nothing that cannot be seen.
#pragma once

#include "common/buffer.h"

#include <cjson/cJSON.h>

// Appends at most `max_bytes`, which must be 100 or more. Numbers are rounded, and null and empty
// fields left out. Long texts and lists end with an ellipsis; then it returns true.
bool brief_json_write(const cJSON *json, size_t max_bytes, struct buffer *line);
