// Shorthands for cJSON.
#pragma once

#include "common/base.h"

#include <cjson/cJSON.h>

cJSON *json_add_object(cJSON *array);
void json_add_number_or_null(cJSON *object, const char *field, double value, bool is_known);
// In bytes, or null for 0.
void json_add_memory(cJSON *object, const char *field, int64_t kib);

// Reads, as JSON gives them. A missing field is "", 0 or false.
const char *json_text(const cJSON *object, const char *field);
double json_number(const cJSON *object, const char *field);
bool json_flag(const cJSON *object, const char *field);
const cJSON *json_field(const cJSON *object, const char *field);
// The file appears only if it is whole. A null path is stdout.
MUST_CHECK bool json_write(const cJSON *json, const char *path, struct error *error);
