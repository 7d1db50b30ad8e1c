#include "export/otlp.h"

#include "common/text.h"
#include "export/otlp.pb-c.h"
#include "query/catalog.h"
#include "query/ranking.h"

#include <inttypes.h>
#include <string.h>

struct service {
    uint32_t name;                           // a string of the profile's
    struct buffer profiles[OTLP_KIND_COUNT]; // their samples so far
};

// Each table numbers its entries as the request does.
struct writer {
    const struct otlp_samples *samples;
    const struct dictionary *from;
    struct intern strings, functions, locations, attributes;
    struct map labels; // from a label and its value to an attribute, plus 1
    int32_t stacks;
    struct buffer dictionary, text;
    ARRAY(struct service) services;
    struct map service_indexes; // by name, plus 1
    size_t sample_bytes;
    uint64_t identity; // a hash of what the samples refer to
};

#define ADD_TO_DICTIONARY(writer, ...)                                                           \
    message_pack(                                                                                \
        &(Otlp__Dictionary){PROTOBUF_C_MESSAGE_INIT(&otlp__dictionary__descriptor), __VA_ARGS__} \
             .base,                                                                              \
        &(writer)->dictionary)

// Whether the key is new.
static bool number(struct intern *table, const void *key, size_t size, int32_t *index)
{
    uint32_t count = intern_count(table);
    *index = (int32_t)intern_add(table, key, size);
    return intern_count(table) > count;
}

static int32_t add_string(struct writer *writer, const char *text)
{
    int32_t index;
    if (number(&writer->strings, text, strlen(text), &index))
        ADD_TO_DICTIONARY(writer, .n_strings = 1, .strings = (char **)&text);
    return index;
}

static int32_t add_attribute(struct writer *writer, const char *key, const char *text)
{
    struct buffer both = {0};
    int32_t index;
    buffer_format(&both, "%s=%s", key, text);
    if (number(&writer->attributes, both.bytes, both.size, &index)) {
        Otlp__Dictionary__Attribute attribute = OTLP__DICTIONARY__ATTRIBUTE__INIT;
        Otlp__Value value = OTLP__VALUE__INIT;
        value.text = (char *)text;
        attribute.key = add_string(writer, key);
        attribute.value = &value;
        ADD_TO_DICTIONARY(writer, .attribute = &attribute);
    }
    buffer_fini(&both);
    return index;
}

// 0 if the sample has no such label.
static int32_t add_label(struct writer *writer, enum query_label label, uint32_t value)
{
    uint64_t key = (uint64_t)label << 32 | value;
    if (!map_get(&writer->labels, key)) {
        buffer_truncate(&writer->text, 0);
        if (label == BY_STATE)
            buffer_append_text(&writer->text, state_name(value));
        else
            label_describe(writer->samples->profile, label, value, &writer->text);
        const char *text = buffer_text(&writer->text),
                   *name = rank_by_names[RANK_OF_LABEL(label == BY_STATE ? BY_STATE_NAME : label)];
        bool is_absent = label == BY_RANK ? text_equal(text, "[no rank]")
                                          : (label == BY_TASK_GROUP || label == BY_TASK) && !value;
        map_put(&writer->labels, key, 1 + (is_absent ? 0 : add_attribute(writer, name, text)));
    }
    return (int32_t)map_get(&writer->labels, key) - 1;
}

static int32_t add_function(struct writer *writer, const char *name, const char *file)
{
    Otlp__Dictionary__Function function = OTLP__DICTIONARY__FUNCTION__INIT;
    function.name = add_string(writer, name);
    function.file = add_string(writer, file);
    int32_t key[] = {function.name, function.file}, index;
    if (number(&writer->functions, key, sizeof key, &index))
        ADD_TO_DICTIONARY(writer, .function = &function);
    return index;
}

static int32_t add_location(struct writer *writer, struct frame frame)
{
    int32_t index;
    if (!number(&writer->locations, &frame, sizeof frame, &index))
        return index;
    Otlp__Dictionary__Location location = OTLP__DICTIONARY__LOCATION__INIT;
    Otlp__Dictionary__Location__Line line = OTLP__DICTIONARY__LOCATION__LINE__INIT;
    bool is_native = frame.line == NATIVE_LINE;
    int32_t type = add_attribute(writer, "profile.frame.type", is_native ? "native" : "cpython");
    line.function = add_function(writer, dictionary_string(writer->from, frame.function),
                                 dictionary_string(writer->from, frame.file));
    line.line = is_native ? 0 : frame.line;
    location.line = &line;
    location.n_attributes = 1;
    location.attributes = &type;
    ADD_TO_DICTIONARY(writer, .location = &location);
    return index;
}

static void add_stack(struct writer *writer, uint32_t id)
{
    uint32_t frames[MAX_STACK_DEPTH];
    int32_t locations[MAX_STACK_DEPTH];
    size_t depth = dictionary_unwind(writer->from, id, frames);
    for (size_t i = 0; i < depth; i++)
        locations[depth - 1 - i] = add_location(writer, dictionary_frame(writer->from, frames[i]));
    if (!depth)
        locations[depth++] =
            add_location(writer, (struct frame){.function = writer->samples->no_frame});
    Otlp__Dictionary__Stack stack = OTLP__DICTIONARY__STACK__INIT;
    stack.n_locations = depth;
    stack.locations = locations;
    ADD_TO_DICTIONARY(writer, .stack = &stack);
    writer->stacks++;
}

static struct service *find_service(struct writer *writer, uint32_t name)
{
    if (!map_get(&writer->service_indexes, name)) {
        array_push(&writer->services, (struct service){.name = name});
        map_put(&writer->service_indexes, name, writer->services.count);
    }
    return &writer->services.items[map_get(&writer->service_indexes, name) - 1];
}

// Of the stack that was added last.
static void add_sample(struct writer *writer, struct otlp_sample from)
{
    const struct otlp_samples *samples = writer->samples;
    const uint32_t *key = aggregate_key(&samples->sums, from.row);
    Otlp__Profile piece = OTLP__PROFILE__INIT;
    Otlp__Profile__Sample sample = OTLP__PROFILE__SAMPLE__INIT;
    int32_t attributes[MAX_KEY_WIDTH];
    for (size_t i = OTLP_FIRST_ATTRIBUTE; i < samples->sums.width; i++) {
        int32_t attribute = add_label(writer, samples->query.by[i], key[i]);
        if (attribute)
            attributes[sample.n_attributes++] = attribute;
    }
    sample.stack = writer->stacks;
    sample.attributes = attributes;
    sample.n_values = 1;
    sample.values = &from.value;
    piece.sample = &sample;
    struct buffer *profile = &find_service(writer, from.service)->profiles[from.kind];
    size_t before = profile->size;
    message_pack(&piece.base, profile);
    writer->sample_bytes += profile->size - before;
}

static Otlp__Profile__Type make_type(struct writer *writer, const char *name, const char *unit)
{
    Otlp__Profile__Type type = OTLP__PROFILE__TYPE__INIT;
    type.name = add_string(writer, name);
    type.unit = add_string(writer, unit);
    return type;
}

// The first two types are those of OpenTelemetry's own profiler, which backends know by name.
static void finish_profile(struct writer *writer, enum otlp_kind kind, struct buffer *bytes)
{
    const struct otlp_samples *samples = writer->samples;
    const struct run *run = &samples->profile->run;
    const struct metric_spec *metric = &metric_specs[samples->metric];
    Otlp__Profile piece = OTLP__PROFILE__INIT;
    Otlp__Profile__Type type, period_type;
    if (kind == OTLP_RUNNING) {
        type = make_type(writer, "samples", "count");
        period_type = make_type(writer, "cpu", "nanoseconds");
        piece.period_type = &period_type;
        piece.period = run->nominal_period_ns;
    } else {
        type = make_type(writer, kind == OTLP_WAITING ? "off_cpu" : metric->noun,
                         metric->is_memory ? "bytes" : "nanoseconds");
    }
    piece.type = &type;
    piece.time_ns = (uint64_t)run->started_real_ns + samples->time.start_ns;
    piece.duration_ns = samples->time.end_ns - samples->time.start_ns;
    // A profile that is sent twice has the same id, by which a backend can drop the second.
    uint64_t id[] = {hash_mix(hash_mix(run->id, piece.time_ns), piece.duration_ns),
                     hash_bytes(hash_mix(writer->identity, kind), bytes->bytes, bytes->size)};
    piece.id = (ProtobufCBinaryData){sizeof id, (uint8_t *)id};
    message_pack(&piece.base, bytes);
}

static Otlp__Service__Resource__Pair *make_pair(const char *key, const char *text,
                                                struct arena *arena)
{
    Otlp__Service__Resource__Pair *pair =
        message_create(&otlp__service__resource__pair__descriptor, arena);
    pair->key = (char *)key;
    pair->value = message_create(&otlp__value__descriptor, arena);
    pair->value->text = (char *)text;
    return pair;
}

static void write_service(struct writer *writer, struct service *from, struct buffer *request)
{
    Otlp__Request piece = OTLP__REQUEST__INIT;
    Otlp__Service service = OTLP__SERVICE__INIT;
    Otlp__Service__Resource resource = OTLP__SERVICE__RESOURCE__INIT;
    Otlp__Service__Profiles profiles = OTLP__SERVICE__PROFILES__INIT;
    Otlp__Service__Profiles__Scope scope = OTLP__SERVICE__PROFILES__SCOPE__INIT;
    ProtobufCBinaryData bytes[OTLP_KIND_COUNT];
    for (enum otlp_kind kind = 0; kind < OTLP_KIND_COUNT; kind++) {
        struct buffer *profile = &from->profiles[kind];
        if (profile->size) {
            finish_profile(writer, kind, profile);
            bytes[profiles.n_profiles++] = (ProtobufCBinaryData){profile->size, profile->bytes};
        }
    }
    struct arena arena = {0};
    const char *run = arena_format(&arena, "%016" PRIx64, writer->samples->profile->run.id);
    Otlp__Service__Resource__Pair *pairs[] = {
        make_pair("service.name", dictionary_string(writer->from, from->name), &arena),
        make_pair("profcoord.run", run, &arena)};
    resource.n_attributes = COUNT_OF(pairs);
    resource.attributes = pairs;
    scope.name = (char *)"profcoord";
    scope.version = (char *)PROFCOORD_VERSION;
    profiles.scope = &scope;
    profiles.profiles = bytes;
    service.resource = &resource;
    service.profiles = &profiles;
    piece.service = &service;
    message_pack(&piece.base, request);
    arena_fini(&arena);
}

static void writer_init(struct writer *writer, const struct otlp_samples *samples)
{
    *writer = (struct writer){samples, .from = &samples->profile->dictionary};
    intern_add_text(&writer->functions, "");
    intern_add_text(&writer->locations, "");
    intern_add_text(&writer->attributes, "");
    add_string(writer, "");
    Otlp__Dictionary__Unused unused = OTLP__DICTIONARY__UNUSED__INIT;
    Otlp__Dictionary__Location location = OTLP__DICTIONARY__LOCATION__INIT;
    Otlp__Dictionary__Function function = OTLP__DICTIONARY__FUNCTION__INIT;
    Otlp__Dictionary__Attribute attribute = OTLP__DICTIONARY__ATTRIBUTE__INIT;
    Otlp__Dictionary__Stack stack = OTLP__DICTIONARY__STACK__INIT;
    ADD_TO_DICTIONARY(writer, .mapping = &unused, .location = &location, .function = &function,
                      .link = &unused, .attribute = &attribute, .stack = &stack);
}

static void writer_fini(struct writer *writer)
{
    array_each(service, &writer->services)
        for (int kind = 0; kind < OTLP_KIND_COUNT; kind++)
            buffer_fini(&service->profiles[kind]);
    array_fini(&writer->services);
    map_fini(&writer->service_indexes);
    map_fini(&writer->labels);
    intern_fini(&writer->strings);
    intern_fini(&writer->functions);
    intern_fini(&writer->locations);
    intern_fini(&writer->attributes);
    buffer_fini(&writer->dictionary);
    buffer_fini(&writer->text);
}

size_t otlp_write_request(const struct otlp_samples *samples, size_t first, size_t enough_bytes,
                          struct buffer *request)
{
    struct writer writer;
    writer_init(&writer, samples);
    const struct otlp_sample *list = samples->list.items;
    size_t next = first;
    for (; next < samples->list.count; next++) {
        if (next == first || list[next].stack != list[next - 1].stack) {
            if (next > first && writer.dictionary.size + writer.sample_bytes >= enough_bytes)
                break;
            add_stack(&writer, list[next].stack);
        }
        add_sample(&writer, list[next]);
    }
    writer.identity = hash_bytes(first, writer.dictionary.bytes, writer.dictionary.size);
    array_each(service, &writer.services)
        write_service(&writer, service, request);
    Otlp__Request piece = OTLP__REQUEST__INIT;
    piece.dictionary = (ProtobufCBinaryData){writer.dictionary.size, writer.dictionary.bytes};
    message_pack(&piece.base, request);
    writer_fini(&writer);
    return next;
}

bool export_otlp(struct profile *profile, const struct export_options *options, FILE *stream,
                 struct error *error)
{
    struct time_range thin = catalog_thin_time(profile);
    if (thin.end_ns)
        return FAIL(error,
                    "from %.0f s to %.0f s only sums are kept, without each rank's stacks; choose "
                    "a time outside that, or another format",
                    seconds_from_ns(thin.start_ns), seconds_from_ns(thin.end_ns));
    struct otlp_samples samples;
    struct buffer request = {0};
    struct time_range kept = {profile->run.forgotten_ns, profile->run.length_ns};
    otlp_samples_init(&samples, profile, options,
                      time_range_intersect(profile_range(profile), kept));
    otlp_write_request(&samples, 0, SIZE_MAX, &request);
    fwrite(request.bytes, 1, request.size, stream);
    buffer_fini(&request);
    otlp_samples_fini(&samples);
    return profile_check(profile, error);
}
