// What a query can group and filter by. Each label is derived from one stored field.
#pragma once

#include "query/profile.h"

// A row here, with its function in labels.c, is all that a new label needs to reach `report --by`,
// `export --group` and every reader's `--where`. Its value is a string of the dictionary.
#define NAMED_LABELS(X)                                  \
    X(BY_JOB, "job", FIELD_PROCESS_ROW, job_of)          \
    X(BY_RANK, "rank", FIELD_PROCESS_ROW, rank_of)       \
    X(BY_ROLE, "role", FIELD_PROCESS_ROW, role_of)       \
    X(BY_STATE_NAME, "state", FIELD_STATE, state_of)     \
    X(BY_WAIT, "wait", FIELD_WAIT, wait_of)              \
    X(BY_SPAN, "span", FIELD_SPAN, span_of)              \
    X(BY_PHASE, "phase", FIELD_STACK, phase_of)          \
    X(BY_OWN_LINE, "own-line", FIELD_STACK, own_line_of) \
    X(BY_PACKAGE, "package", FIELD_STACK, package_of)

#define LABEL_ID(id, ...) id,
#define LABEL_NAME(id, name, ...) name,

enum query_label {
    BY_NOTHING, // ends a list
    BY_STACK,
    BY_SITE, // in the profile's code sites
    BY_STATE,
    BY_THREAD_ROLE,
    BY_TASK_SOURCE,
    BY_GAUGE,
    BY_DEVICE,
    BY_DURATION_BIN,
    // From here on, users can name them.
    BY_TASK_GROUP, // these two are strings
    BY_TASK,
    BY_PROCESS, // these three are indexes in the profile
    BY_NODE,
    BY_THREAD,
    NAMED_LABELS(LABEL_ID) BY_PROCESS_LABEL, // the one that the profile's `label_key` names
    LABEL_COUNT
};

#define NO_SPAN "[no span]"
#define FIRST_NAMED_LABEL (BY_THREAD + 1)

field_set label_fields(enum query_label label);
const char *label_name(enum query_label label); // of a named one
// Puts the label's value for each of the rows into every `stride`th cell.
void label_read(struct profile *profile, enum query_label label, const struct facts *facts,
                const number_list *rows, uint32_t *cells, size_t stride);
// Appends a value, of a label that users can name, as they should see it.
void label_describe(const struct profile *profile, enum query_label label, uint32_t value,
                    struct buffer *text);

// From NAME=PATTERN. The pattern is left in `parsed`.
MUST_CHECK bool label_parse_condition(const char *condition, enum query_label *label,
                                      struct label *parsed, struct error *error);
