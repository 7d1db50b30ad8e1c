#include "export/page/writer.h"

#include "common/text.h"
#include "model/role.h"

#include <inttypes.h>
#include <string.h>

#define MAX_TASK_KEYS 30000 // past this, a task has only its group's name
#define MAX_SPANS_READ 3000000

struct time_range dataset_range(const struct profile *profile)
{
    struct time_range range = profile_range(profile);
    range.end_ns = MAX(MIN(range.end_ns, profile->run.length_ns), range.start_ns + MILLISECOND);
    return range;
}

size_t dataset_afford_slices(struct profile *profile, struct time_range range, size_t slices)
{
    size_t of_rollups = (range.end_ns - range.start_ns) / FINEST_SLICE_NS + 2;
    return slices <= of_rollups || profile_count_spans(profile) <= MAX_SPANS_READ ? slices
                                                                                  : of_rollups;
}

void writer_init(struct writer *writer, struct profile *profile,
                 const struct dataset_request *request, FILE *stream)
{
    *writer = (struct writer){profile, request, dataset_range(profile), .stream = stream};
    dictionary_init(&writer->used);
    writer_use_task(writer, "", "");
}

void writer_fini(struct writer *writer)
{
    dictionary_fini(&writer->used);
    map_fini(&writer->stacks);
    intern_fini(&writer->task_rows);
    buffer_fini(&writer->text);
}

void writer_add_json(struct writer *writer, const char *field, cJSON *value)
{
    char *text = cJSON_PrintUnformatted(value);
    fprintf(writer->stream, ",\"%s\":%s", field, text);
    free(text);
    cJSON_Delete(value);
}

void writer_open_list(struct writer *writer, const char *field)
{
    fprintf(writer->stream, ",\"%s\":[", field);
    writer->is_first = true;
}

FILE *writer_next_item(struct writer *writer)
{
    if (!writer->is_first)
        putc_unlocked(',', writer->stream);
    writer->is_first = false;
    return writer->stream;
}

void writer_close_list(struct writer *writer)
{
    putc_unlocked(']', writer->stream);
}

void writer_add_numbers(struct writer *writer, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fprintf(writer_next_item(writer), "%" PRId64, numbers[i]);
}

uint32_t writer_use_text(struct writer *writer, const char *text)
{
    return dictionary_add_string(&writer->used, text);
}

uint32_t writer_use_string(struct writer *writer, uint32_t id)
{
    return writer_use_text(writer, dictionary_string(&writer->profile->dictionary, id));
}

uint32_t writer_use_stack(struct writer *writer, uint32_t id)
{
    if (!map_get(&writer->stacks, id))
        map_put(&writer->stacks, id,
                1 + dictionary_copy_stack(&writer->used, &writer->profile->dictionary, id));
    return map_get(&writer->stacks, id) - 1;
}

uint32_t writer_use_task(struct writer *writer, const char *key, const char *group)
{
    uint32_t row[2] = {0, writer_use_text(writer, group)};
    bool has_room = intern_count(&writer->task_rows) < MAX_TASK_KEYS ||
                    intern_find(&writer->used.strings, key, strlen(key), row);
    row[0] = has_room ? writer_use_text(writer, key) : row[1];
    return intern_add(&writer->task_rows, row, sizeof row);
}

static void write_owners(struct writer *writer)
{
    struct profile *profile = writer->profile;
    writer_open_list(writer, "processes");
    array_each(process, &profile->processes) {
        const struct job_member *member = profile_find_member(profile, process->row_id);
        const char *labels = dictionary_string(&profile->dictionary, process->row.labels);
        ADD_NUMBERS(
            writer, writer_use_text(writer, profile->nodes.items[process->node].name),
            process->row.pid, writer_use_text(writer, role_name(process->row.role)),
            writer_use_string(writer, process->row.title),
            writer_use_text(writer, labels_without_hidden(labels).text),
            writer_use_text(writer, profile->jobs.names.items[member ? member->job : NO_JOB].whole),
            writer_use_text(writer, member && member->rank ? member->rank : ""));
    }
    writer_close_list(writer);
    writer_open_list(writer, "threads");
    array_each(thread, &profile->threads)
        ADD_NUMBERS(writer, thread->process, thread->tid, writer_use_string(writer, thread->name));
    writer_close_list(writer);
}

static void write_stacks(struct writer *writer)
{
    const struct dictionary *used = &writer->used;
    struct stack_classes classes = {used, .rules = &writer->profile->rules};
    writer_open_list(writer, "stacks");
    for (uint32_t i = 1; i < intern_count(&used->stacks); i++) {
        struct stack_class class = stack_classes_find(&classes, i);
        ADD_NUMBERS(writer, i - dictionary_stack(used, i).parent, dictionary_stack(used, i).frame,
                    class.origin == ORIGIN_PLUMBING, i - class.own, i - class.plain);
    }
    writer_close_list(writer);
    stack_classes_fini(&classes);
    writer_open_list(writer, "frames");
    for (uint32_t i = 0; i < intern_count(&used->frames); i++) {
        struct frame frame = dictionary_frame(used, i);
        ADD_NUMBERS(writer, frame.function, frame.file,
                    frame.line == NATIVE_LINE ? -1 : (int64_t)frame.line);
    }
    writer_close_list(writer);
}

void writer_add_tables(struct writer *writer)
{
    write_owners(writer);
    write_stacks(writer);
    writer_open_list(writer, "tasks");
    for (uint32_t i = 0; i < intern_count(&writer->task_rows); i++) {
        const uint32_t *row = intern_key(&writer->task_rows, i);
        ADD_NUMBERS(writer, row[0], row[1]);
    }
    writer_close_list(writer);
    writer_open_list(writer, "strings");
    for (uint32_t i = 0; i < intern_count(&writer->used.strings); i++)
        text_write_json(writer_next_item(writer), dictionary_string(&writer->used, i));
    writer_close_list(writer);
}
