#include "trace/torch_trace.h"

#include "common/text.h"
#include "model/labels.h"
#include "json/json.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define MAX_NAME_SIZE 4096 // a kernel's name spells out its templates
#define MAX_MICROSECONDS ((double)MAX_TIME_NS / MICROSECOND)

struct torch_trace *torch_trace_create(int fd)
{
    struct torch_trace *trace = NEW(struct torch_trace);
    trace->start_ns = INT64_MAX;
    trace->rank = -1;
    json_stream_init(&trace->stream, fd);
    return trace;
}

void torch_trace_destroy(struct torch_trace *trace)
{
    if (!trace)
        return;
    json_stream_fini(&trace->stream);
    buffer_fini(&trace->name);
    buffer_fini(&trace->details);
    free(trace);
}

static bool find_kind(const char *category, Wire__EventKind *kind)
{
    // Releases before 1.13 have the second name of a row.
    static const struct {
        const char *names[3];
        Wire__EventKind kind;
    } kinds[] = {
        {{"cpu_op", "Operator", "user_annotation"}, WIRE__EVENT_KIND__OPERATOR},
        {{"kernel"}, WIRE__EVENT_KIND__KERNEL},
        {{"cuda_runtime", "Runtime", "cuda_driver"}, WIRE__EVENT_KIND__GPU_CALL},
        {{"python_function"}, WIRE__EVENT_KIND__PYTHON_CALL},
        {{"gpu_memcpy", "Memcpy"}, WIRE__EVENT_KIND__GPU_COPY},
        {{"gpu_memset", "Memset"}, WIRE__EVENT_KIND__GPU_COPY},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        for (size_t j = 0; j < COUNT_OF(kinds->names) && kinds[i].names[j]; j++) {
            *kind = kinds[i].kind;
            if (strcasecmp(category, kinds[i].names[j]) == 0)
                return true;
        }
    }
    return false;
}

// A number, or text that ends with one, as in "stream 7".
static uint32_t read_id(const cJSON *object, const char *field)
{
    const char *text = json_text(object, field);
    double id =
        *text ? strtod(text + strcspn(text, "0123456789"), NULL) : json_number(object, field);
    return id >= 0 && id <= UINT32_MAX ? (uint32_t)id : 0;
}

// Since the epoch, nanoseconds are too many for a double.
static int64_t read_time_ns(const cJSON *object, const char *field)
{
    double whole, part = modf(json_number(object, field), &whole);
    return whole >= 0 && whole <= MAX_MICROSECONDS
               ? (int64_t)whole * MICROSECOND + llround(part * MICROSECOND)
               : -1;
}

static void describe(struct torch_trace *trace, const cJSON *json, struct event *event)
{
    const cJSON *arguments = json_field(json, "args");
    buffer_truncate(&trace->name, 0);
    buffer_truncate(&trace->details, 0);
    buffer_format(&trace->name, "%.*s", MAX_NAME_SIZE, json_text(json, "name"));
    text_make_valid((char *)trace->name.bytes);
    if (event->kind >= WIRE__EVENT_KIND__GPU_CALL)
        buffer_format(&trace->details, "correlation=%u%c", read_id(arguments, "correlation"),
                      LABEL_SEPARATOR);
    if (event->kind >= WIRE__EVENT_KIND__KERNEL)
        buffer_format(&trace->details, "device=%u%c",
                      json_field(arguments, "device") ? read_id(arguments, "device")
                                                      : read_id(json, "pid"),
                      LABEL_SEPARATOR);
    event->name = buffer_text(&trace->name);
    event->details = buffer_text(&trace->details);
}

static enum trace_status take_event(struct torch_trace *trace, const cJSON *json,
                                    struct event *event)
{
    *event = (struct event){.tid = read_id(json, "tid"), .start_ns = read_time_ns(json, "ts")};
    int64_t length_ns = read_time_ns(json, "dur");
    if (!text_equal(json_text(json, "ph"), "X") ||
        !find_kind(json_text(json, "cat"), &event->kind) || event->start_ns < 0 || length_ns < 0 ||
        length_ns > MAX_TIME_NS - event->start_ns)
        return TRACE_BUSY;
    event->end_ns = event->start_ns + length_ns;
    if (trace->is_surveyed) {
        describe(trace, json, event);
        event->start_ns += trace->base_ns;
        event->end_ns += trace->base_ns;
        return event->end_ns <= trace->end_ns ? TRACE_EVENT : TRACE_BUSY; // unless it has changed
    }
    trace->event_count++;
    trace->start_ns = MIN(trace->start_ns, event->start_ns);
    trace->end_ns = MAX(trace->end_ns, event->end_ns);
    if (!trace->pid && event->kind < WIRE__EVENT_KIND__KERNEL)
        trace->pid = read_id(json, "pid");
    return TRACE_BUSY;
}

static enum trace_status fail(const struct torch_trace *trace, struct error *error)
{
    bool is_cut = trace->place != AT_START && trace->stream.next >= trace->stream.size;
    error_format(error, "%s",
                 trace->stream.problem && (trace->place != AT_START) ? trace->stream.problem
                 : is_cut                                            ? "it is cut short"
                 : trace->event_count                                ? "its JSON is damaged"
                                      : "it is not a trace from PyTorch's profiler");
    return TRACE_FAILED;
}

static enum trace_status read_event(struct torch_trace *trace, struct event *event,
                                    struct error *error)
{
    struct json_stream *stream = &trace->stream;
    if (json_stream_accept(stream, ']')) {
        trace->place = IN_FIELDS;
        json_stream_accept(stream, ',');
        return trace->is_surveyed ? TRACE_ENDED : TRACE_BUSY;
    }
    if (!json_stream_take(stream))
        return fail(trace, error);
    json_stream_accept(stream, ',');
    cJSON *json = cJSON_Parse(buffer_text(&stream->value));
    enum trace_status status = json ? take_event(trace, json, event) : fail(trace, error);
    cJSON_Delete(json);
    return status;
}

static void take_field(struct torch_trace *trace, const char *name, const char *text)
{
    cJSON *value = cJSON_Parse(text);
    if (text_equal(name, "baseTimeNanoseconds"))
        trace->base_ns = strtoll(text, NULL, 10);
    if (text_equal(name, "distributedInfo") && cJSON_IsNumber(json_field(value, "rank")))
        trace->rank = read_id(value, "rank");
    if (text_equal(name, "host_name") && cJSON_IsString(value))
        text_copy_printable(trace->host, sizeof trace->host, value->valuestring);
    cJSON_Delete(value);
}

static enum trace_status end_survey(struct torch_trace *trace, struct error *error)
{
    if (!trace->event_count) {
        error_format(error, "it has no operator or kernel, so it is no trace from PyTorch's "
                            "profiler, or an empty one");
        return TRACE_FAILED;
    }
    if (trace->base_ns < 0 || trace->base_ns > MAX_TIME_NS - trace->end_ns) {
        error_format(error, "its times are impossible");
        return TRACE_FAILED;
    }
    trace->start_ns += trace->base_ns;
    trace->end_ns += trace->base_ns;
    json_stream_peek(&trace->stream); // reaching the end checks a gzipped file's sum
    json_stream_rewind(&trace->stream);
    if (trace->stream.problem)
        return fail(trace, error);
    trace->is_surveyed = true;
    trace->place = AT_START;
    return TRACE_SURVEYED;
}

static enum trace_status read_field(struct torch_trace *trace, struct error *error)
{
    struct json_stream *stream = &trace->stream;
    if (json_stream_accept(stream, '}'))
        return trace->is_surveyed ? TRACE_ENDED : end_survey(trace, error);
    if (json_stream_peek(stream) != '"' || !json_stream_take(stream) ||
        !json_stream_accept(stream, ':'))
        return fail(trace, error);
    char name[32];
    const char *quoted = buffer_text(&stream->value) + 1;
    snprintf(name, sizeof name, "%.*s", (int)strcspn(quoted, "\""), quoted);
    if (text_equal(name, "traceEvents") && json_stream_accept(stream, '[')) {
        trace->place = IN_EVENTS;
        return TRACE_BUSY;
    }
    if (!json_stream_take(stream))
        return fail(trace, error);
    if (!trace->is_surveyed)
        take_field(trace, name, buffer_text(&stream->value));
    json_stream_accept(stream, ',');
    return TRACE_BUSY;
}

enum trace_status torch_trace_read(struct torch_trace *trace, struct event *event,
                                   struct error *error)
{
    if (trace->place == IN_EVENTS)
        return read_event(trace, event, error);
    if (trace->place == IN_FIELDS)
        return read_field(trace, error);
    if (!json_stream_accept(&trace->stream, '{'))
        return fail(trace, error);
    trace->place = IN_FIELDS;
    return TRACE_BUSY;
}
