#include "frameworks/tasks.h"

#include "common/text.h"

#include <unistd.h>

static const struct task_entry *const task_entries[] = {dask_task_entries, ray_task_entries};

void task_finder_init(struct task_finder *finder, pid_t pid, const struct python *python,
                      const struct process_info *info)
{
    *finder = (struct task_finder){python, info, pid, .title_fd = -1};
}

void task_finder_fini(struct task_finder *finder)
{
    if (finder->title_fd >= 0)
        close(finder->title_fd);
    buffer_fini(&finder->name);
}

static void study_code(const struct python *python, const struct raw_frame *frame)
{
    struct code *code = frame->code;
    code->task_entry_info.is_known = true;
    for (size_t i = 0; i < COUNT_OF(task_entries); i++) {
        for (const struct task_entry *each = task_entries[i]; each->file; each++) {
            if (!text_equal(code_bare_name(code), each->function) ||
                !text_ends_with(code->file, each->file))
                continue;
            code->task_entry_info.task_entry = each;
            code->task_entry_info.local =
                each->local ? frame_find_local(python, frame, each->local) : NO_LOCAL;
        }
    }
}

void task_find(struct task_finder *finder, const raw_frames *frames, struct found_task *found)
{
    *found = (struct found_task){.execution = found->execution};
    buffer_truncate(&finder->name, 0);
    for (size_t i = frames->count; i-- > 0;) {
        const struct raw_frame *frame = &frames->items[i];
        if (frame->code && !frame->code->task_entry_info.is_known)
            study_code(finder->python, frame);
        if (frame->code && frame->code->task_entry_info.task_entry)
            frame->code->task_entry_info.task_entry->read(finder, frames, frame, found);
    }
    if (!found->task_source && finder->info->role == WIRE__ROLE__RAY_ACTOR)
        ray_find_generator(finder, frames, found);
    if (!found->task_source)
        found->execution = 0;
}
