// A sampled profile for each thread, in order of time. Threads are interleaved in a recording and
// apart in this format, so their samples wait in a temporary file.
#include "export/export.h"

#include "common/text.h"

#define ENTRIES_PER_BLOCK 256

struct entry {
    uint32_t stack, task;
    int64_t weight; // nanoseconds, or bytes
};

struct track {
    ARRAY(long) blocks;          // where they are in the file
    ARRAY(struct entry) pending; // what follows them
    int64_t start, end;
    int64_t interest; // time running, or growth
};

struct writer {
    struct profile *profile;
    const struct export_options *options;
    FILE *stream, *spill;
    ARRAY(struct track) tracks; // by thread
    int64_t sum;                // of the amounts so far
    struct intern frames;       // those used, from the dictionary's ids
};

static void append(struct writer *writer, struct track *track, struct entry entry)
{
    struct entry *last = track->pending.count ? array_last(&track->pending) : NULL;
    track->end += entry.weight;
    if (last && last->stack == entry.stack && last->task == entry.task) {
        last->weight += entry.weight;
        return;
    }
    if (track->pending.count == ENTRIES_PER_BLOCK) {
        array_push(&track->blocks, ftell(writer->spill));
        fwrite(track->pending.items, sizeof entry, ENTRIES_PER_BLOCK, writer->spill);
        track->pending.count = 0;
    }
    array_push(&track->pending, entry);
}

static void observe(void *context, const struct observation *seen)
{
    struct writer *writer = context;
    bool is_time = writer->options->metric == METRIC_TIME;
    const struct metric_spec *metric = &metric_specs[writer->options->metric];
    int64_t weight =
        is_time ? seen->weight_ns
                : observation_amount(seen, metric->field) * (metric->is_memory ? (int64_t)KIB : 1);
    int64_t start_ns = seen->time.start_ns;
    if (is_time && writer->options->resolution_ns) {
        start_ns = export_round_up(writer->options, seen->time.start_ns);
        weight = export_round_up(writer->options, seen->time.end_ns) - start_ns;
    } else if (writer->options->resolution_ns && weight > 0) {
        // An amount is thinned as if each byte, or nanosecond, were a nanosecond.
        writer->sum += weight;
        weight = export_round_up(writer->options, writer->sum) -
                 export_round_up(writer->options, writer->sum - weight);
    }
    if (weight <= 0)
        return;
    array_extend_to(&writer->tracks, seen->thread);
    struct track *track = &writer->tracks.items[seen->thread];
    if (is_time && !track->pending.count)
        track->start = track->end = start_ns;
    if (is_time && start_ns - track->end > writer->profile->run.nominal_period_ns / 2)
        append(writer, track, (struct entry){EMPTY_STACK, EMPTY_STRING, start_ns - track->end});
    uint32_t task = writer->options->groups & GROUP_TASK ? seen->sample.task : EMPTY_STRING;
    append(writer, track, (struct entry){seen->sample.stack, task, weight});
    if (!is_time || state_is_running(seen->sample.state))
        track->interest += weight;
}

static double in_units(const struct writer *writer, int64_t weight)
{
    return metric_specs[writer->options->metric].is_memory ? (double)weight
                                                           : seconds_from_ns(weight);
}

static uint32_t number_frame(struct writer *writer, struct frame frame)
{
    return intern_add(&writer->frames, &frame, sizeof frame);
}

static void write_stack(struct writer *writer, const struct entry *entry)
{
    const struct dictionary *dictionary = &writer->profile->dictionary;
    uint32_t frames[MAX_STACK_DEPTH];
    size_t depth = dictionary_unwind(dictionary, entry->stack, frames);
    bool has_task = entry->task != EMPTY_STRING;
    putc_unlocked('[', writer->stream);
    if (has_task)
        fprintf(writer->stream, "%u",
                number_frame(writer, (struct frame){.function = entry->task}));
    for (size_t i = 0; i < depth; i++)
        fprintf(writer->stream, "%s%u", i || has_task ? "," : "",
                number_frame(writer, dictionary_frame(dictionary, frames[i])));
    putc_unlocked(']', writer->stream);
}

static void write_weight(struct writer *writer, const struct entry *entry)
{
    fprintf(writer->stream, "%.14g", in_units(writer, entry->weight));
}

static void write_column(struct writer *writer, const struct track *track,
                         void (*write)(struct writer *, const struct entry *))
{
    struct entry block[ENTRIES_PER_BLOCK];
    array_each(offset, &track->blocks) {
        fseek(writer->spill, *offset, SEEK_SET);
        size_t count = fread(block, sizeof *block, ENTRIES_PER_BLOCK, writer->spill);
        for (size_t i = 0; i < count; i++) {
            write(writer, &block[i]);
            putc_unlocked(',', writer->stream);
        }
    }
    array_each(entry, &track->pending) {
        fputs(entry == track->pending.items ? "" : ",", writer->stream);
        write(writer, entry);
    }
}

static void write_profile(struct writer *writer, uint32_t thread)
{
    const struct track *track = &writer->tracks.items[thread];
    struct buffer name = {0};
    profile_label_process(writer->profile, writer->profile->threads.items[thread].process, &name);
    buffer_append_text(&name, ": ");
    profile_label_thread(writer->profile, thread, &name);
    fprintf(writer->stream, "{\"type\":\"sampled\",\"unit\":\"%s\",\"name\":",
            metric_specs[writer->options->metric].is_memory ? "bytes" : "seconds");
    text_write_json(writer->stream, buffer_text(&name));
    buffer_fini(&name);

    fprintf(writer->stream, ",\"startValue\":%.6f,\"endValue\":%.6f,\"samples\":[",
            in_units(writer, track->start), in_units(writer, track->end));
    write_column(writer, track, write_stack);
    fputs("],\"weights\":[", writer->stream);
    write_column(writer, track, write_weight);
    fputs("]}", writer->stream);
}

static void write_frames(struct writer *writer)
{
    const struct dictionary *dictionary = &writer->profile->dictionary;
    for (uint32_t i = 0; i < intern_count(&writer->frames); i++) {
        const struct frame *frame = intern_key(&writer->frames, i);
        fputs(i ? ",\n{\"name\":" : "\n{\"name\":", writer->stream);
        text_write_json(writer->stream, dictionary_string(dictionary, frame->function));
        if (frame->file != EMPTY_STRING) {
            fputs(",\"file\":", writer->stream);
            text_write_json(writer->stream, dictionary_string(dictionary, frame->file));
        }
        if (frame->file != EMPTY_STRING && frame->line != NATIVE_LINE)
            fprintf(writer->stream, ",\"line\":%u", frame->line);
        putc_unlocked('}', writer->stream);
    }
}

static void write_document(struct writer *writer)
{
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
          "\"exporter\":\"profcoord " PROFCOORD_VERSION "\",\"profiles\":[",
          writer->stream);
    size_t written = 0, busiest = 0; // which opens first
    int64_t most = 0;
    for (uint32_t thread = 0; thread < writer->tracks.count; thread++) {
        const struct track *track = &writer->tracks.items[thread];
        if (!track->pending.count)
            continue;
        if (track->interest > most) {
            most = track->interest;
            busiest = written;
        }
        fputs(written++ ? ",\n" : "\n", writer->stream);
        write_profile(writer, thread);
    }
    fprintf(writer->stream, "],\"activeProfileIndex\":%zu,\"shared\":{\"frames\":[", busiest);
    write_frames(writer);
    fputs("]}}\n", writer->stream);
}

bool export_speedscope(struct profile *profile, const struct export_options *options, FILE *stream,
                       struct error *error)
{
    struct writer writer = {profile, options, stream, .spill = tmpfile()};
    if (!writer.spill)
        return FAIL(error, "cannot create a temporary file: %m");
    profile_scan(profile, &(struct scan){.resolution_ns = options->resolution_ns,
                                         options->metric != METRIC_TIME,
                                         .context = &writer,
                                         observe,
                                         options->metric != METRIC_TIME ? observe : NULL});
    bool is_whole = profile_check(profile, error);
    if (is_whole && fflush(writer.spill) == 0)
        write_document(&writer);
    if (ferror(writer.spill))
        is_whole = FAIL(error, "cannot use a temporary file: %m");
    fclose(writer.spill);
    array_each(track, &writer.tracks) {
        array_fini(&track->blocks);
        array_fini(&track->pending);
    }
    array_fini(&writer.tracks);
    intern_fini(&writer.frames);
    return is_whole;
}
