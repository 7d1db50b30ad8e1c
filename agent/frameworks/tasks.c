#include "frameworks/tasks.h"

#include "common/text.h"

#include <unistd.h>

static const struct landmark *const landmarks[] = {dask_landmarks, ray_landmarks};

void task_finder_init(struct task_finder *finder, pid_t pid, const struct python *python,
                      const struct purpose *purpose)
{
    *finder = (struct task_finder){python, purpose, pid, .title_fd = -1};
}

void task_finder_fini(struct task_finder *finder)
{
    if (finder->title_fd >= 0)
        close(finder->title_fd);
    buffer_fini(&finder->name);
}

const char *function_bare_name(const struct code *code)
{
    const char *dot = strrchr(code->name, '.');
    return dot ? dot + 1 : code->name;
}

static void survey(const struct python *python, const struct raw_frame *frame)
{
    struct code *code = frame->code;
    code->survey.is_known = true;
    for (size_t i = 0; i < COUNT_OF(landmarks); i++) {
        for (const struct landmark *each = landmarks[i]; each->file; each++) {
            if (!text_equal(function_bare_name(code), each->function) ||
                !text_ends_with(code->file, each->file))
                continue;
            code->survey.landmark = each;
            code->survey.local =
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
        if (frame->code && !frame->code->survey.is_known)
            survey(finder->python, frame);
        if (frame->code && frame->code->survey.landmark)
            frame->code->survey.landmark->read(finder, frames, frame, found);
    }
    if (!found->bond && finder->purpose->role == WIRE__ROLE__RAY_ACTOR)
        ray_find_generator(finder, frames, found);
    if (!found->bond)
        found->execution = 0;
}
