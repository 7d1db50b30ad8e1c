#include "sampling/code_origin.h"

#include "common/text.h"
#include "cpython/object.h"

#include <inttypes.h>

#define SENT_BY_VALUE "<dynamic-code>" // by cloudpickle

// A function that is sent by value keeps its module's __file__. False if the call has ended.
static bool read_module_file(const struct python *python, const struct raw_frame *frame,
                             struct buffer *file)
{
    uint8_t bytes[MAX_FRAME_SIZE];
    struct view header = {bytes, python->layout.frame_size};
    if (!memory_read(python->memory, frame->address, header.size, bytes) ||
        frame_code_address(&python->layout, header) != frame->code->address)
        return false;
    remote_address globals = view_word(header, python->layout.frame_globals);
    if (!object_read_text(python, dict_find(python, globals, "__file__"), file))
        buffer_truncate(file, 0);
    return true;
}

static bool is_kernel(const struct program *program)
{
    return program->location == PYTHON_FOUND && (strstr(program->info.command, "ipykernel") ||
                                                 text_starts_with(program->info.title, "ipython"));
}

static uint64_t find_cell(const struct python *python, const struct code *code,
                          struct program *owner, const program_list *programs, struct buffer *text)
{
    const char *file = is_name_of_a_cell(code->file) ? code->file : NULL;
    struct evidence evidence;
    evidence_init(&evidence, python, code);
    uint64_t number = file ? notebook_find_cell(&owner->notebook, python, file, NULL, text) : 0;
    for (size_t i = 0; i < programs->count && !number; i++) {
        struct program *other = programs->items[i];
        // Another user's cells are no part of this process's source.
        if (is_kernel(other) &&
            procfs_status_first(other->pid, "Uid:") == procfs_status_first(owner->pid, "Uid:"))
            number = notebook_find_cell(&other->notebook, &other->python, file, &evidence, text);
    }
    evidence_fini(&evidence);
    return number;
}

void code_origin_find(struct code_cache *codes, const struct raw_frame *frame,
                      struct program *owner, const program_list *programs,
                      struct source_queue *queue)
{
    struct code *code = frame->code;
    bool is_by_value = text_equal(code->file, SENT_BY_VALUE);
    struct buffer file = {0}, text = {0};
    code->has_true_file = !is_by_value || read_module_file(codes->python, frame, &file);
    uint64_t cell =
        code->has_true_file && !file.size && (is_by_value || is_name_of_a_cell(code->file))
            ? find_cell(codes->python, code, owner, programs, &text)
            : 0;
    if (cell) {
        buffer_format(&file, "Cell In[%" PRIu64 "]", cell);
        source_queue_add_text(queue, buffer_text(&file), buffer_text(&text));
    }
    if (file.size)
        code_cache_set_file(codes, code, buffer_text(&file));
    buffer_fini(&file);
    buffer_fini(&text);
}
