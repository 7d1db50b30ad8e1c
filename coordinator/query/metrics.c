#include "query/metrics.h"

#define NAME(id, name, ...) name,
#define ROW(id, name, ...) {__VA_ARGS__},
const char *const metric_names[] = {METRICS(NAME) NULL};
const struct metric_spec metric_specs[] = {METRICS(ROW)};

field_set metric_fields(void)
{
    field_set fields = 0;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        fields |= FIELD_BIT(metric_specs[metric].field);
    return fields;
}
