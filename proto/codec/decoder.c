#include "codec/decoder.h"

#include "wire/message.h"

#define MAX_ROWS (4 * 1000 * 1000) // in one table of one segment
#define MAX_WEIGHT_NS HOUR
#define MAX_MEMORY_KIB (INT64_C(1) << 40)

void decoder_init(struct decoder *decoder, struct dictionary *dictionary, struct decoder_sink sink)
{
    *decoder = (struct decoder){.dictionary = dictionary, .sink = sink};
    array_push(&decoder->strings, (struct decoder_string){"", EMPTY_STRING + 1});
    array_push(&decoder->stacks, (struct decoder_stack){EMPTY_STACK, 0});
}

static void end_span(struct decoder *decoder, struct span *span, int64_t end_ns)
{
    span->weight_ns = end_ns - span->start_ns;
    if (span->sample.state != STATE_ABSENT &&
        (span->weight_ns || span->cpu_ns || span->growth_kib)) {
        decoder->sink.span(decoder->sink.context, span);
        span->begins_task = false;
    }
    span->start_ns = end_ns;
    span->cpu_ns = span->growth_kib = 0;
}

static void end_rss_interval(struct decoder *decoder, struct rss_interval *level, int64_t end_ns)
{
    level->end_ns = end_ns;
    if (decoder->sink.rss && end_ns > level->start_ns && rss_total_kib(level->rss))
        decoder->sink.rss(decoder->sink.context, level);
    level->start_ns = end_ns;
}

void decoder_end(struct decoder *decoder)
{
    array_each(span, &decoder->threads)
        end_span(decoder, span, decoder->end_ns);
    array_each(level, &decoder->processes)
        end_rss_interval(decoder, level, decoder->end_ns);
}

void decoder_fini(struct decoder *decoder)
{
    array_fini(&decoder->strings);
    arena_fini(&decoder->texts);
    array_fini(&decoder->frames);
    array_fini(&decoder->processes);
    array_fini(&decoder->stacks);
    array_fini(&decoder->threads);
}

uint32_t decoder_string(struct decoder *decoder, uint32_t id)
{
    struct decoder_string *string = &decoder->strings.items[id];
    if (!string->number)
        string->number = 1 + dictionary_add_string(decoder->dictionary, string->text);
    return string->number - 1;
}

static bool all_below(const uint32_t *ids, size_t count, size_t limit)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] >= limit)
            return false;
    return true;
}

static bool import_frames(struct decoder *decoder, const Wire__Dictionary *rows)
{
    size_t count = rows->n_frame_functions;
    if (rows->n_frame_files != count || rows->n_frame_lines != count ||
        !all_below(rows->frame_functions, count, decoder->strings.count) ||
        !all_below(rows->frame_files, count, decoder->strings.count))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct frame frame = {decoder_string(decoder, rows->frame_functions[i]),
                              decoder_string(decoder, rows->frame_files[i]), rows->frame_lines[i]};
        array_push(&decoder->frames, dictionary_add_frame(decoder->dictionary, frame));
    }
    return true;
}

static bool import_stacks(struct decoder *decoder, const Wire__Dictionary *rows)
{
    size_t count = rows->n_stack_parents;
    if (rows->n_stack_frames != count ||
        !all_below(rows->stack_frames, count, decoder->frames.count))
        return false;
    for (size_t i = 0; i < count; i++) {
        uint32_t distance = rows->stack_parents[i];
        if (distance == 0 || distance > decoder->stacks.count)
            return false;
        struct decoder_stack parent = decoder->stacks.items[decoder->stacks.count - distance];
        if (parent.depth == MAX_STACK_DEPTH)
            return false;
        struct stack stack = {parent.id, decoder->frames.items[rows->stack_frames[i]]};
        uint32_t id = dictionary_add_stack(decoder->dictionary, stack);
        array_push(&decoder->stacks, (struct decoder_stack){id, parent.depth + 1});
    }
    return true;
}

static bool import_threads(struct decoder *decoder, const Wire__Dictionary *rows)
{
    for (size_t i = 0; i < rows->n_processes; i++) {
        const Wire__Dictionary__Process *row = rows->processes[i];
        const uint32_t texts[] = {row->title, row->python, row->labels, row->command};
        // A pid of 0 stands for a node, and only the store may say that.
        if (!all_below(texts, COUNT_OF(texts), decoder->strings.count) ||
            (!row->pid && !decoder->is_of_a_window))
            return false;
        struct process_row process = {
            row->pid_namespace,
            row->start_ticks,
            row->pid,
            row->role,
            decoder_string(decoder, row->title),
            decoder_string(decoder, row->python),
            decoder_string(decoder, row->labels),
            decoder_string(decoder, row->command),
            .node = decoder->sink.find_node
                        ? decoder->sink.find_node(decoder->sink.context, row->node)
                        : 0};
        uint32_t id = dictionary_add_process(decoder->dictionary, process);
        array_push(&decoder->processes, (struct rss_interval){.process = id});
    }
    for (size_t i = 0; i < rows->n_threads; i++) {
        const Wire__Dictionary__Thread *row = rows->threads[i];
        if (row->process >= decoder->processes.count || row->name >= decoder->strings.count)
            return false;
        struct thread_row thread = {decoder->processes.items[row->process].process, row->tid,
                                    decoder_string(decoder, row->name)};
        uint32_t id = dictionary_add_thread(decoder->dictionary, thread);
        array_push(&decoder->threads, (struct span){.thread = id});
    }
    return true;
}

static bool import_rows(struct decoder *decoder, const Wire__Dictionary *rows)
{
    if (!rows)
        return true;
    if (decoder->strings.count + rows->n_strings > MAX_ROWS ||
        decoder->frames.count + rows->n_frame_lines > MAX_ROWS ||
        decoder->stacks.count + rows->n_stack_frames > MAX_ROWS ||
        decoder->processes.count + rows->n_processes > MAX_ROWS ||
        decoder->threads.count + rows->n_threads > MAX_ROWS)
        return false;
    for (size_t i = 0; i < rows->n_strings; i++)
        array_push(&decoder->strings,
                   (struct decoder_string){.text = arena_text(&decoder->texts, rows->strings[i])});
    return import_frames(decoder, rows) && import_stacks(decoder, rows) &&
           import_threads(decoder, rows);
}

static inline struct sample translate(struct decoder *decoder, struct sample sample)
{
    // A later release may tell more kinds of wait apart.
    return (struct sample){decoder->stacks.items[sample.stack].id,
                           sample.task,
                           (unsigned)sample.state < STATE_COUNT ? sample.state : STATE_BLOCKED,
                           sample.task_source,
                           sample.wait ? decoder_string(decoder, sample.wait) : 0,
                           sample.span ? decoder_string(decoder, sample.span) : 0};
}

// Of a column that may be left out.
#define CELL(message, column, row) ((message)->n_##column ? (message)->column[row] : 0)

static bool is_whole_or_empty(size_t cells, size_t rows)
{
    return cells == rows || cells == 0;
}

static bool ends_in_time(const uint32_t *steps, size_t count, uint32_t slots)
{
    uint64_t last_slot = 0;
    for (size_t i = 0; i < count; i++)
        last_slot += steps[i];
    return last_slot <= slots;
}

static bool track_is_sound(const struct decoder *decoder, const Wire__Track *track, uint32_t slots)
{
    size_t count = track->n_slots;
    return track->thread < decoder->threads.count && ends_in_time(track->slots, count, slots) &&
           track->n_stacks == count && track->n_states == count &&
           is_whole_or_empty(track->n_tasks, count) &&
           is_whole_or_empty(track->n_task_sources, count) &&
           is_whole_or_empty(track->n_waits, count) && is_whole_or_empty(track->n_spans, count) &&
           all_below(track->waits, track->n_waits, decoder->strings.count) &&
           all_below(track->spans, track->n_spans, decoder->strings.count) &&
           is_whole_or_empty(track->n_cpus_us, count) &&
           is_whole_or_empty(track->n_growths_kib, count) &&
           all_below(track->stacks, count, decoder->stacks.count) &&
           all_below(track->tasks, track->n_tasks, decoder->strings.count);
}

static bool curves_are_sound(const struct decoder *decoder, Wire__Curve **curves, size_t count,
                             uint32_t slots)
{
    for (size_t i = 0; i < count; i++) {
        const Wire__Curve *curve = curves[i];
        if (curve->process >= decoder->processes.count ||
            (i > 0 && curve->process <= curves[i - 1]->process) ||
            curve->n_private_kib != curve->n_slots || curve->n_shared_kib != curve->n_slots ||
            !ends_in_time(curve->slots, curve->n_slots, slots))
            return false;
    }
    return true;
}

static bool event_is_sound(const struct decoder *decoder, const Wire__Batch *batch,
                           const Wire__Event *event)
{
    return event->process < decoder->processes.count && event->start_ns >= -batch->start_ns &&
           event->start_ns <= MAX_TIME_NS - batch->start_ns && event->length_ns >= 0 &&
           event->length_ns <= MAX_TIME_NS - batch->start_ns - event->start_ns;
}

static bool readings_are_sound(const struct decoder *decoder, Wire__Reading **readings,
                               size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (readings[i]->process > decoder->processes.count ||
            readings[i]->device >= decoder->strings.count ||
            readings[i]->length_ms > MAX_WEIGHT_NS / MILLISECOND)
            return false;
    return true;
}

static bool gpu_samples_are_sound(const struct decoder *decoder, Wire__GpuSample **gpu_samples,
                                  size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (gpu_samples[i]->thread >= decoder->threads.count ||
            gpu_samples[i]->stack >= decoder->stacks.count ||
            gpu_samples[i]->task >= decoder->strings.count)
            return false;
    return true;
}

static bool batch_is_sound(const struct decoder *decoder, const Wire__Batch *batch)
{
    if (batch->period_ns < MIN_PERIOD_NS || batch->period_ns > MAX_PERIOD_NS ||
        batch->slots * batch->period_ns > MAX_WEIGHT_NS || batch->start_ns <= 0 ||
        batch->start_ns > MAX_TIME_NS || (decoder->end_ns && batch->start_ns != decoder->end_ns))
        return false;
    for (size_t i = 0; i < batch->n_tracks; i++)
        if (!track_is_sound(decoder, batch->tracks[i], batch->slots) ||
            (i > 0 && batch->tracks[i]->thread <= batch->tracks[i - 1]->thread))
            return false;
    for (size_t i = 0; i < batch->n_events; i++)
        if (!event_is_sound(decoder, batch, batch->events[i]))
            return false;
    return curves_are_sound(decoder, batch->curves, batch->n_curves, batch->slots) &&
           readings_are_sound(decoder, batch->readings, batch->n_readings) &&
           gpu_samples_are_sound(decoder, batch->gpu_samples, batch->n_gpu_samples);
}

static void emit_usage(struct decoder *decoder, const Wire__Track *track, int64_t start_ns)
{
    struct usage usage = {decoder->threads.items[track->thread].thread, start_ns, decoder->end_ns,
                          MIN(track->cpu_ns, MAX_WEIGHT_NS), MIN(track->starved_ns, MAX_WEIGHT_NS)};
    if (decoder->sink.usage && (usage.cpu_ns || usage.starved_ns))
        decoder->sink.usage(decoder->sink.context, &usage);
}

static void play_track(struct decoder *decoder, const Wire__Batch *batch, const Wire__Track *track)
{
    struct span *span = &decoder->threads.items[track->thread];
    int64_t at_ns = batch->start_ns, cpu_left_ns = (int64_t)MIN(track->cpu_ns, MAX_WEIGHT_NS);
    for (size_t i = 0; i < track->n_slots; i++) {
        int64_t cpu_ns = MIN(CELL(track, cpus_us, i) * MICROSECOND, cpu_left_ns);
        cpu_left_ns -= cpu_ns;
        span->cpu_ns += cpu_ns;
        span->growth_kib = CELL(track, growths_kib, i);
        end_span(decoder, span, at_ns += track->slots[i] * batch->period_ns);

        struct sample sample =
            translate(decoder, (struct sample){track->stacks[i], CELL(track, tasks, i),
                                               track->states[i], CELL(track, task_sources, i),
                                               CELL(track, waits, i), CELL(track, spans, i)});
        span->begins_task |=
            span->sample.state != STATE_ABSENT && !sample_has_same_task(span->sample, sample);
        span->sample = sample;
    }
    span->cpu_ns += cpu_left_ns;
    emit_usage(decoder, track, batch->start_ns);
}

static int64_t add_memory(int64_t kib, int64_t step_kib)
{
    return CLAMP(kib + CLAMP(step_kib, -MAX_MEMORY_KIB, MAX_MEMORY_KIB), 0, MAX_MEMORY_KIB);
}

static struct rss next_level(struct rss level, const Wire__Curve *curve, size_t index)
{
    return (struct rss){add_memory(level.private_kib, curve->private_kib[index]),
                        add_memory(level.shared_kib, curve->shared_kib[index]),
                        add_memory(0, curve->limit_kib)};
}

static void play_curve(struct decoder *decoder, const Wire__Batch *batch, const Wire__Curve *curve)
{
    struct rss_interval *level = &decoder->processes.items[curve->process];
    struct rss rss = {0};
    int64_t at_ns = batch->start_ns;
    for (size_t i = 0; i < curve->n_slots; i++) {
        end_rss_interval(decoder, level, at_ns += curve->slots[i] * batch->period_ns);
        level->rss = rss = next_level(rss, curve, i);
    }
}

static void play_event(struct decoder *decoder, const Wire__Batch *batch, const Wire__Event *event)
{
    int64_t start_ns = batch->start_ns + event->start_ns;
    decoder->sink.event(decoder->sink.context,
                        &(struct event){decoder->processes.items[event->process].process,
                                        event->tid, event->kind, event->name, event->details,
                                        start_ns, start_ns + event->length_ns, 0});
}

static void play_reading(struct decoder *decoder, int64_t origin_ns, const Wire__Reading *stored)
{
    if (!decoder->sink.reading || (unsigned)stored->gauge >= GAUGE_COUNT) // a later release's
        return;
    struct reading reading = {
        .gauge = stored->gauge,
        .process =
            stored->process ? decoder->processes.items[stored->process - 1].process : WHOLE_NODE,
        .device = decoder_string(decoder, stored->device),
        .start_ns = MAX(origin_ns + stored->start_ms * MILLISECOND, 0),
        .value = (int64_t)MIN(stored->value, MAX_READING),

        .limit = (int64_t)MIN(stored->limit, MAX_READING),
    };
    reading.end_ns = reading.start_ns + stored->length_ms * MILLISECOND;
    decoder->sink.reading(decoder->sink.context, &reading);
}

static void play_gpu_sample(struct decoder *decoder, int64_t origin_ns,
                            const Wire__GpuSample *stored)
{
    struct gpu_sample gpu_sample = {
        .thread = decoder->threads.items[stored->thread].thread,
        .sample = translate(decoder, (struct sample){stored->stack, stored->task, stored->state,
                                                     .task_source = stored->task_source}),
        .time_ns = MAX(origin_ns + stored->at_ms * MILLISECOND, 0),
        .gpu_ns = (int64_t)MIN(stored->gpu_us, MAX_WEIGHT_NS / MICROSECOND) * MICROSECOND,
        .gpu_kib = (int64_t)MIN(stored->gpu_kib, MAX_MEMORY_KIB),
    };
    if (decoder->sink.gpu_sample && gpu_sample.sample.state != STATE_ABSENT)
        decoder->sink.gpu_sample(decoder->sink.context, &gpu_sample);
}

bool decoder_add_batch(struct decoder *decoder, const void *bytes, size_t size)
{
    struct arena arena = {0};
    const Wire__Batch *batch =
        message_unpack_compressed(&wire__batch__descriptor, bytes, size, &arena);
    bool sound = batch && import_rows(decoder, batch->dictionary) && batch_is_sound(decoder, batch);
    if (sound) {
        decoder->end_ns = batch->start_ns + batch->slots * batch->period_ns;
        for (size_t i = 0; i < batch->n_tracks; i++)
            play_track(decoder, batch, batch->tracks[i]);
        for (size_t i = 0; i < batch->n_curves; i++)
            play_curve(decoder, batch, batch->curves[i]);
        for (size_t i = 0; decoder->sink.event && i < batch->n_events; i++)
            play_event(decoder, batch, batch->events[i]);
        for (size_t i = 0; i < batch->n_readings; i++)
            play_reading(decoder, batch->start_ns, batch->readings[i]);
        for (size_t i = 0; i < batch->n_gpu_samples; i++)
            play_gpu_sample(decoder, batch->start_ns, batch->gpu_samples[i]);
    }
    arena_fini(&arena);
    return sound;
}

bool decoder_add_dictionary(struct decoder *decoder, const void *bytes, size_t size)
{
    struct arena arena = {0};
    const Wire__Dictionary *rows =
        message_unpack_compressed(&wire__dictionary__descriptor, bytes, size, &arena);
    decoder->is_of_a_window = true;
    bool sound = rows && import_rows(decoder, rows);
    arena_fini(&arena);
    return sound;
}
