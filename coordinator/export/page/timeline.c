// Each thread's samples, and each process's events.
#include "export/page/writer.h"
#include "facts/event_kinds.h"
#include "facts/task_group.h"
#include "query/steps.h"

// `tasks` goes from the profile's names to our rows, plus 1.
static uint32_t use_task_of(struct writer *writer, struct map *tasks,
                            const struct downsample_row *row)
{
    const struct dictionary *dictionary = &writer->profile->dictionary;
    if (!map_get(tasks, row->sample.task))
        map_put(tasks, row->sample.task,
                1 + writer_use_task(writer, dictionary_string(dictionary, row->sample.task),
                                    dictionary_string(dictionary, row->group)));
    return map_get(tasks, row->sample.task) - 1;
}

static int64_t flags_of(struct profile *profile, const struct downsample_row *row, bool is_first)
{
    struct sample sample = row->sample;
    bool begins_task =
        row->begins_task || is_first || !sample_has_same_task(row[-1].sample, sample);
    return sample.state | begins_task * FLAG_BEGINS_TASK |
           sample_has_own_task(sample) * FLAG_OWNS_TASK |
           sample_waits_for_ranks(profile, sample) * FLAG_WAITS_FOR_RANKS |
           code_sites_phase(&profile->sites, sample.stack) * FLAG_PHASE;
}

static void write_samples(struct writer *writer, const struct downsample *downsample,
                          struct map *tasks)
{
    int64_t unit_ns = MAX(downsample->step_ns, MICROSECOND);
    fprintf(writer->stream, ",\"step\":%.9f,\"unit\":%.9f", seconds_from_ns(downsample->step_ns),
            seconds_from_ns(unit_ns));
    writer_open_list(writer, "samples");
    array_each(rows, &downsample->threads) {
        ADD_NUMBERS(writer, rows->count);
        for (size_t i = 0; i < rows->count; i++) {
            const struct downsample_row *row = &rows->items[i];
            ADD_NUMBERS(writer, (row->from - (i ? row[-1].to : 0)) / unit_ns,
                        (row->to - row->from) / unit_ns,
                        writer_use_stack(writer, row->sample.stack),
                        use_task_of(writer, tasks, row), flags_of(writer->profile, row, !i));
        }
    }
    writer_close_list(writer);
}

static void write_amounts(struct writer *writer, const char *field,
                          const struct amount_rows *amounts, int64_t unit, struct map *tasks)
{
    writer_open_list(writer, field);
    array_each(row, &amounts->rows)
        ADD_NUMBERS(writer, row->thread, row->at_ns / MICROSECOND,
                    writer_use_stack(writer, row->sample.stack), use_task_of(writer, tasks, row),
                    (row->to - row->from) / unit);
    writer_close_list(writer);
}

static void write_events(struct writer *writer, const struct event_rows *events)
{
    array_each(event, &events->rows) {
        const char *name = dictionary_string(&writer->profile->dictionary, event->name);
        const struct event_kind *kind = event_kind(event->kind);
        ADD_NUMBERS(writer, event->process, event->kind,
                    writer_use_task(
                        writer, name,
                        kind->is_task ? task_group(name, kind->task_source, &writer->text) : name),
                    writer_use_string(writer, event->details), event->time.start_ns / MICROSECOND,
                    (event->time.end_ns - event->time.start_ns) / MICROSECOND);
    }
}

void write_timeline(struct writer *writer, const struct downsample *downsample)
{
    struct map tasks = {0};
    profile_learn_phases(writer->profile);
    write_samples(writer, downsample, &tasks);
    write_amounts(writer, "growth", &downsample->growth, 1, &tasks);
    write_amounts(writer, "gpu", &downsample->gpu, MICROSECOND, &tasks);
    writer_open_list(writer, "events");
    write_events(writer, &downsample->events);
    write_events(writer, &downsample->kernels);
    writer_close_list(writer);
    map_fini(&tasks);
}
