// For `go tool pprof`, and the services that take its format.
#include "export/fold.h"

#include "export/gzip.h"
#include "export/pprof.pb-c.h"
#include "wire/message.h"

#define MAPPING 1

struct writer {
    const struct dictionary *dictionary;
    FILE *stream;
    struct intern strings, functions;
    struct map located; // frames
    struct buffer bytes;
};

static void write_piece(struct writer *writer, const Pprof__Profile *piece)
{
    buffer_truncate(&writer->bytes, 0);
    message_pack(&piece->base, &writer->bytes);
    fwrite(writer->bytes.bytes, 1, writer->bytes.size, writer->stream);
}

static int64_t add_string(struct writer *writer, const char *text)
{
    uint32_t count = intern_count(&writer->strings), id = intern_add_text(&writer->strings, text);
    if (id == count) {
        Pprof__Profile piece = PPROF__PROFILE__INIT;
        piece.n_strings = 1;
        piece.strings = (char **)&text;
        write_piece(writer, &piece);
    }
    return id;
}

static void add_type(struct writer *writer, const char *name, const char *unit)
{
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    Pprof__Profile__Type type = PPROF__PROFILE__TYPE__INIT;
    type.name = add_string(writer, name);
    type.unit = add_string(writer, unit);
    piece.type = &type;
    write_piece(writer, &piece);
}

static void add_location(struct writer *writer, uint32_t id)
{
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    Pprof__Profile__Function function = PPROF__PROFILE__FUNCTION__INIT;
    Pprof__Profile__Location location = PPROF__PROFILE__LOCATION__INIT;
    Pprof__Profile__Location__Line line = PPROF__PROFILE__LOCATION__LINE__INIT;
    struct frame frame = dictionary_frame(writer->dictionary, id);
    uint32_t key[] = {frame.function, frame.file}, known = intern_count(&writer->functions);
    line.function = function.id = 1 + intern_add(&writer->functions, key, sizeof key);
    line.line = frame.line == NATIVE_LINE ? 0 : frame.line;
    function.name = add_string(writer, dictionary_string(writer->dictionary, frame.function));
    function.file = add_string(writer, dictionary_string(writer->dictionary, frame.file));
    location.id = id + 1;
    location.mapping = MAPPING;
    location.line = &line;
    piece.location = &location;
    piece.function = function.id > known ? &function : NULL;
    write_piece(writer, &piece);
    map_put(&writer->located, id, true);
}

static void add_sample(struct writer *writer, const struct fold *fold, bool has_count)
{
    uint32_t frames[MAX_FOLD_DEPTH];
    uint64_t locations[MAX_FOLD_DEPTH];
    size_t depth = fold_unwind(writer->dictionary, fold, frames);
    for (size_t i = 0; i < depth; i++) {
        if (!map_get(&writer->located, frames[i]))
            add_location(writer, frames[i]);
        locations[depth - 1 - i] = frames[i] + 1;
    }
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    Pprof__Profile__Sample sample = PPROF__PROFILE__SAMPLE__INIT;
    int64_t values[] = {fold->count, fold->amount};
    sample.n_locations = depth;
    sample.locations = locations;
    sample.n_values = 1 + has_count;
    sample.values = values;
    piece.sample = &sample;
    write_piece(writer, &piece);
}

// The mapping tells pprof that there is nothing to symbolize.
static void add_header(struct writer *writer, const struct profile *profile, enum metric metric)
{
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    Pprof__Profile__Mapping mapping = PPROF__PROFILE__MAPPING__INIT;
    add_string(writer, "");
    mapping.id = MAPPING;
    mapping.file = add_string(writer, "python");
    mapping.has_functions = true;
    piece.mapping = &mapping;
    piece.time_ns = profile->run.started_real_ns;
    piece.duration_ns =
        MAX(MIN(profile->run.length_ns, profile->selection.to_ns) - profile->selection.from_ns, 0);
    write_piece(writer, &piece);
    if (!metric_specs[metric].is_memory)
        add_type(writer, "samples", "count");
    add_type(writer, metric_specs[metric].noun,
             metric_specs[metric].is_memory ? "bytes" : "nanoseconds");
}

bool export_pprof(struct profile *profile, const struct export_options *options, FILE *stream,
                  struct error *error)
{
    fold_list folds = {0};
    folds_collect(profile, options, &folds);
    struct writer writer = {&profile->dictionary, .stream = gzip_open(stream)};
    add_header(&writer, profile, options->metric);
    array_each(fold, &folds)
        add_sample(&writer, fold, !metric_specs[options->metric].is_memory);
    fclose(writer.stream);
    intern_fini(&writer.strings);
    intern_fini(&writer.functions);
    map_fini(&writer.located);
    buffer_fini(&writer.bytes);
    array_fini(&folds);
    return profile_check(profile, error);
}
