#include "ray/reply.h"

#include "common/redact.h"
#include "common/text.h"

#include <cjson/cJSON.h>
#include <math.h>
#include <string.h>

#define MAX_TEXT_SIZE 1024

static const cJSON *field(const cJSON *object, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

static const char *text_of(const cJSON *object, const char *name)
{
    const char *text = cJSON_GetStringValue(field(object, name));
    return text ? text : "";
}

static const char *keep(struct arena *arena, const char *text)
{
    char kept[MAX_TEXT_SIZE];
    snprintf(kept, sizeof kept, "%s", text);
    text_make_valid(kept);
    return arena_text(arena, kept);
}

static const char *keep_name(struct arena *arena, const char *name)
{
    struct buffer masked = {0};
    redact_name(name, &masked);
    const char *kept = keep(arena, buffer_text(&masked));
    buffer_fini(&masked);
    return kept;
}

// A traceback ends with its exception.
static const char *keep_error(struct arena *arena, const char *type, const char *message)
{
    const char *last_line =
        text_equal(type, "TASK_EXECUTION_EXCEPTION") ? strrchr(message, '\n') : NULL;
    return *type ? arena_format(arena, "%s: %s", keep(arena, type),
                                keep_name(arena, last_line ? last_line + 1 : message))
                 : "";
}

static int64_t number_of(const cJSON *object, const char *name, int64_t unit)
{
    double value = cJSON_GetNumberValue(field(object, name)) * (double)unit;
    return value > 0 && value < (double)MAX_TIME_NS ? llround(value) : 0;
}

// The states' times are whole milliseconds. The worker's own are finer, but can be turned off.
static void read_times(const cJSON *json, struct ray_task *task)
{
    static const char *const phases[RAY_PHASE_COUNT] = {"task:deserialize_arguments",
                                                        "task:execute", "task:store_outputs"};
    task->submitted_ns = number_of(json, "creation_time_ms", MILLISECOND);
    task->whole = (struct time_range){number_of(json, "start_time_ms", MILLISECOND),
                                      number_of(json, "end_time_ms", MILLISECOND)};
    const cJSON *event;
    cJSON_ArrayForEach(event, field(field(json, "profiling_data"), "events")) {
        const char *name = text_of(event, "event_name");
        struct time_range times = {number_of(event, "start_time", MILLISECOND),
                                   number_of(event, "end_time", MILLISECOND)};
        if (text_starts_with(name, "task::"))
            task->whole = times;
        for (int phase = 0; phase < RAY_PHASE_COUNT; phase++)
            if (text_equal(name, phases[phase]))
                task->phases[phase] = times;
    }
}

static struct ray_task read_task(const cJSON *json, struct arena *arena)
{
    // The task that creates an actor has no worker but in its events.
    const char *worker = text_of(json, "worker_id");
    struct ray_task task = {
        .id = keep(arena, text_of(json, "task_id")),
        .name = keep_name(arena, text_of(json, "name")),
        .state = keep(arena, text_of(json, "state")),
        .error = keep_error(arena, text_of(json, "error_type"), text_of(json, "error_message")),
        .job = keep(arena, text_of(json, "job_id")),
        .worker =
            keep(arena, *worker ? worker : text_of(field(json, "profiling_data"), "component_id")),
        .parent = keep(arena, text_of(json, "parent_task_id")),
        .attempt = number_of(json, "attempt_number", 1),
    };
    read_times(json, &task);
    return task;
}

static bool is_surrogate(const char *at, const char *second_digits)
{
    return text_starts_with(at, "\\ud") && at[3] && strchr(second_digits, at[3]) && at[4] && at[5];
}

// Python writes the bytes of a file's name that are not UTF-8 as lone surrogates, and cJSON refuses
// those.
static void replace_lone_surrogates(char *text)
{
    static const char replacement[] = {'f', 'f', 'f', 'd'};
    for (char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2) {
        if (is_surrogate(at, "89ab") && is_surrogate(at + 6, "cdef"))
            at += 6;
        else if (is_surrogate(at, "89abcdef"))
            memcpy(at + 2, replacement, sizeof replacement);
    }
}

// As one tree a reply would take ten times its size, so its only list is parsed item by item, and
// then the rest without it.
bool ray_reply_parse(struct buffer *text, struct arena *arena, ray_tasks *tasks, int64_t *total,
                     struct error *error)
{
    char *first = (char *)buffer_extend(text, 0) - text->size, *end = first + text->size;
    replace_lone_surrogates(first);
    char *list = first + strcspn(first, "["), *inside = list + (*list != 0);
    const char *next = inside;
    for (cJSON *item; *(next += strspn(next, ", \r\n")) == '{' &&
                      (item = cJSON_ParseWithLengthOpts(next, end - next, &next, false));) {
        array_push(tasks, read_task(item, arena));
        cJSON_Delete(item);
    }
    memmove(inside, next, end - next + 1);

    cJSON *reply = cJSON_Parse(first);
    const cJSON *result = field(field(reply, "data"), "result");
    bool is_sound = cJSON_IsArray(field(result, "result"));
    *total = number_of(result, "total", 1);
    cJSON_Delete(reply);
    return is_sound || FAIL(error, "its answer is no list of tasks");
}
