#include "query/labels.h"

#include "common/file.h"
#include "common/text.h"
#include "model/role.h"

#include <string.h>
#include <strings.h>

static uint32_t site_of(struct profile *profile, uint32_t stack)
{
    return code_sites_find(&profile->sites, stack);
}

static uint32_t node_of(struct profile *profile, uint32_t process_row)
{
    return dictionary_process(&profile->dictionary, process_row).node;
}

static uint32_t job_of(struct profile *profile, uint32_t process_row)
{
    const struct job_member *member = profile_find_member(profile, process_row);
    return dictionary_add_string(&profile->dictionary,
                                 profile->jobs.names.items[member ? member->job : NO_JOB].whole);
}

static uint32_t rank_of(struct profile *profile, uint32_t process_row)
{
    const struct job_member *member = profile_find_member(profile, process_row);
    return dictionary_add_string(&profile->dictionary,
                                 member && member->rank ? member->rank : "[no rank]");
}

static uint32_t role_of(struct profile *profile, uint32_t process_row)
{
    const struct job_member *member = profile_find_member(profile, process_row);
    return dictionary_add_string(
        &profile->dictionary,
        member ? member->process.role
               : role_name(dictionary_process(&profile->dictionary, process_row).role));
}

static uint32_t process_label_of(struct profile *profile, uint32_t process_row)
{
    struct dictionary *dictionary = &profile->dictionary;
    struct label label;
    bool has = labels_find(
        dictionary_string(dictionary, dictionary_process(dictionary, process_row).labels),
        profile->label_key, &label);
    return dictionary_add_string(dictionary, has ? label.value : "[no such label]");
}

static uint32_t span_of(struct profile *profile, uint32_t span)
{
    return span ? span : dictionary_add_string(&profile->dictionary, NO_SPAN);
}

// Its state says what a wait with no name is, so the two come as one number.
static uint32_t wait_of(struct profile *profile, uint32_t both)
{
    enum state state = both % STATE_COUNT;
    return both >= STATE_COUNT
               ? both / STATE_COUNT
               : dictionary_add_string(&profile->dictionary, state == STATE_GIL_WAIT ? "the GIL"
                                                             : state_is_running(state)
                                                                 ? "[not waiting]"
                                                                 : state_name(state));
}
static uint32_t state_of(struct profile *profile, uint32_t state)
{
    return dictionary_add_string(&profile->dictionary, state_name(state));
}

static uint32_t keep_text(struct profile *profile, struct buffer *text)
{
    uint32_t string = dictionary_add_string(&profile->dictionary, buffer_text(text));
    buffer_fini(text);
    return string;
}

static uint32_t own_line_of(struct profile *profile, uint32_t stack)
{
    struct code_site site = code_sites_of_stack(&profile->sites, stack);
    struct buffer text = {0};
    if (site.is_own)
        dictionary_describe_frame(&profile->dictionary, site.frame, &text);
    else
        buffer_append_text(&text, "[no own code]");
    return keep_text(profile, &text);
}

static uint32_t phase_of(struct profile *profile, uint32_t stack)
{
    return dictionary_add_string(&profile->dictionary,
                                 phase_names[code_sites_phase(&profile->sites, stack)]);
}

// Of the innermost Python frame.
static uint32_t package_of(struct profile *profile, uint32_t stack)
{
    const struct dictionary *dictionary = &profile->dictionary;
    struct buffer text = {0};
    for (; stack && !text.size; stack = dictionary_stack(dictionary, stack).parent) {
        struct frame frame =
            dictionary_frame(dictionary, dictionary_stack(dictionary, stack).frame);
        if (frame.file != EMPTY_STRING && frame.line != NATIVE_LINE)
            path_append_package(&profile->rules, dictionary_string(dictionary, frame.file), &text);
    }
    buffer_append_text(&text, text.size ? "" : MARKER_NO_FRAME);
    return keep_text(profile, &text);
}

#define NAMED_ROW(id, name, field, derive) [id] = {field, derive, name},

static const struct {
    enum field field;
    uint32_t (*derive)(struct profile *profile, uint32_t stored); // null if it is the field itself
    const char *name;
} specs[LABEL_COUNT] = {[BY_STACK] = {.field = FIELD_STACK},
                        [BY_SITE] = {FIELD_STACK, .derive = site_of},
                        [BY_STATE] = {.field = FIELD_STATE},
                        [BY_THREAD_ROLE] = {.field = FIELD_THREAD_ROLE},
                        [BY_TASK_SOURCE] = {.field = FIELD_TASK_SOURCE},
                        [BY_GAUGE] = {.field = FIELD_GAUGE},
                        [BY_DEVICE] = {.field = FIELD_DEVICE},
                        [BY_DURATION_BIN] = {.field = FIELD_DURATION_BIN},
                        [BY_TASK_GROUP] = {.field = FIELD_TASK_GROUP},
                        [BY_TASK] = {.field = FIELD_NAME},
                        [BY_PROCESS] = {FIELD_PROCESS_ROW, .derive = profile_meet_process},
                        [BY_NODE] = {FIELD_PROCESS_ROW, .derive = node_of},
                        [BY_THREAD] = {FIELD_THREAD_ROW, .derive = profile_meet_thread},
                        [BY_PROCESS_LABEL] = {FIELD_PROCESS_ROW, .derive = process_label_of},
                        NAMED_LABELS(NAMED_ROW)};

field_set label_fields(enum query_label label)
{
    return FIELD_BIT(specs[label].field) | (label == BY_WAIT ? FIELD(STATE) : 0) |
           (label == BY_THREAD ? FIELD(PROCESS_ROW) : 0);
}
const char *label_name(enum query_label label)
{
    return specs[label].name;
}

static uint32_t derive(struct profile *profile, enum query_label label, const struct facts *facts,
                       uint32_t stored)
{
    if (field_specs[specs[label].field].type == TYPE_TEXT)
        return dictionary_add_string(&profile->dictionary, facts->texts.items[stored]);
    number_list *known = &profile->derived.items[label]; // plus 2, for the sake of WHOLE_NODE
    array_extend_to(known, stored);
    if (!known->items[stored])
        known->items[stored] = specs[label].derive(profile, stored) + 2;
    return known->items[stored] - 2;
}

void label_read(struct profile *profile, enum query_label label, const struct facts *facts,
                const number_list *rows, uint32_t *cells, size_t stride)
{
    const int64_t *column = facts->columns[specs[label].field];
    bool is_derived = specs[label].derive || field_specs[specs[label].field].type == TYPE_TEXT;
    array_extend_to(&profile->derived, (size_t)label);
    int64_t last = -1;
    uint32_t value = 0;
    for (size_t i = 0; i < rows->count; i++) {
        int64_t stored = column[rows->items[i]];
        if (label == BY_WAIT)
            stored = stored * STATE_COUNT + FACT(facts, STATE, rows->items[i]);
        value = !is_derived      ? (uint32_t)stored
                : stored == last ? value
                                 : derive(profile, label, facts, stored);
        last = stored;
        cells[i * stride] = value;
    }
}

void label_describe(const struct profile *profile, enum query_label label, uint32_t value,
                    struct buffer *text)
{
    if (label == BY_NODE) {
        buffer_append_text(text, profile->nodes.items[value].name);
    } else if (label == BY_PROCESS) {
        profile_label_process(profile, value, text);
    } else if (label == BY_THREAD) {
        profile_label_process(profile, profile->threads.items[value].process, text);
        buffer_append_text(text, ": ");
        profile_label_thread(profile, value, text);
    } else {
        buffer_append_text(text, value == EMPTY_STRING
                                     ? "[no task]"
                                     : dictionary_string(&profile->dictionary, value));
    }
}

bool label_parse_condition(const char *condition, enum query_label *label, struct label *parsed,
                           struct error *error)
{
    const char *cursor = condition;
    labels_next(&cursor, parsed);
    const char *name = text_trim(parsed->key), *pattern = text_trim(parsed->value);
    memmove(parsed->value, pattern, strlen(pattern) + 1);
    for (*label = FIRST_NAMED_LABEL; *label < BY_PROCESS_LABEL; ++*label)
        if (strchr(condition, '=') && strcasecmp(name, specs[*label].name) == 0)
            return true;
#define LISTED(id, name, ...) " " name
    return FAIL(
        error, "--where '%.100s' is not NAME=PATTERN with one of these names:" NAMED_LABELS(LISTED),
        condition);
}
