// A Ray worker's title names the task on its main thread. Actors with more threads, or an event
// loop, leave it wrong, and there the frames name the method.
#include "frameworks/tasks.h"

#include "common/text.h"
#include "cpython/object.h"
#include "os/procfs.h"

#include <unistd.h>

#define TITLE_START "ray::"
#define TASK_ID_SIZE 24

static const char *actor_class(const struct process_info *info)
{
    return info->title + strlen(TITLE_START);
}

// Calls of one function follow each other faster than our ticks, and only their ids tell them
// apart. The id is how its object ends. 0 for a Ray that keeps none.
static uint64_t hash_task_id(struct task_finder *finder)
{
    const struct python *python = finder->python;
    if (finder->has_seen_task && !finder->ray_task_id.found)
        return 0;
    remote_address id = global_read(python, &finder->ray_task_id, "ray._raylet", "current_task_id");
    if (finder->ray_task_id_size < TASK_ID_SIZE)
        finder->ray_task_id_size =
            python_field(python, python_field(python, id, python->layout.object_type),
                         python->layout.type_basic_size);
    uint8_t bytes[TASK_ID_SIZE];
    return memory_read(python->memory, id + finder->ray_task_id_size - sizeof bytes, sizeof bytes,
                       bytes)
               ? hash_bytes(0, bytes, sizeof bytes)
               : 0;
}

static void read_title(struct task_finder *finder, const raw_frames *frames,
                       const struct raw_frame *frame, struct found_task *found)
{
    Wire__Role role = finder->info->role;
    bool is_actor = role == WIRE__ROLE__RAY_ACTOR, has_callee = frame > frames->items;
    // A forked child keeps the frame and the title for ever.
    if (!(role == WIRE__ROLE__RAY_WORKER || (is_actor && has_callee)))
        return;
    if (finder->title_fd < 0)
        finder->title_fd = procfs_open(finder->pid, "cmdline");
    char title[MAX_TEXT_LENGTH];
    ssize_t length = pread(finder->title_fd, title, sizeof title - 1, 0);
    if (length <= 0) { // it has died since its stack was read, and so within the task that it had
        found->task_source = found->execution ? TASK_SOURCE_RAY : 0;
        return;
    }
    title[length] = 0;
    text_make_valid(title);
    if (!text_starts_with(title, TITLE_START) || text_equal(title, TITLE_START "IDLE") ||
        (is_actor && text_equal(title, finder->info->title)))
        return;
    // With no frame of its own, this may be a generator between two items, or a new actor at rest.
    uint64_t execution = hash_bytes(hash_task_id(finder), title, strlen(title)) | 1;
    if (!has_callee && execution != found->execution)
        return;
    buffer_append_text(&finder->name, title + strlen(TITLE_START));
    found->task_source = TASK_SOURCE_RAY;
    found->execution = execution;
    finder->is_process_info_stale |= !finder->has_seen_task; // its job is known from now
    finder->has_seen_task = true;
}

static void name_method(struct task_finder *finder, const struct code *method,
                        struct found_task *found)
{
    buffer_format(&finder->name, "%s.%s", actor_class(finder->info), code_bare_name(method));
    found->task_source = TASK_SOURCE_RAY;
    found->execution = method->fingerprint;
}

// Ray resumes a method that is a generator from its own native code.
static void find_generator(struct task_finder *finder, const raw_frames *frames,
                           struct found_task *found)
{
    size_t count = frames->count;
    while (count && frames->items[count - 1].owner != OWNER_GENERATOR)
        count--;
    const struct code *outermost = count ? frames->items[count - 1].code : NULL;
    const char *class = actor_class(finder->info);
    if (outermost && !outermost->is_coroutine && text_starts_with(outermost->name, class) &&
        outermost->name + strlen(class) + 1 == code_bare_name(outermost))
        name_method(finder, outermost, found);
}

void ray_read_task(struct task_finder *finder, const raw_frames *frames, struct rule_match match,
                   struct found_task *found)
{
    if (text_equal(match.rule->reader, "title"))
        read_title(finder, frames, match.frame, found);
    if (text_equal(match.rule->reader, "method")) { // so it is an actor
        finder->is_process_info_stale |= !finder->has_seen_method;
        finder->has_seen_method = true;
    }
}

void ray_find_method(struct task_finder *finder, const raw_frames *frames, struct found_task *found)
{
    if (finder->info->role != WIRE__ROLE__RAY_ACTOR)
        return;
    bool is_main_thread = false;
    array_each(match, &finder->matches) {
        is_main_thread |= match->rule->reader && text_equal(match->rule->reader, "title");
        const struct code *callee = match->frame > frames->items ? match->frame[-1].code : NULL;
        if (!found->task_source && match->rule->reader &&
            text_equal(match->rule->reader, "method") && callee &&
            !strstr(callee->file, "/ray/util/tracing/")) {
            name_method(finder, callee, found);
            // An actor that was first seen within a call has that call's title for its own, for a
            // while.
            found->execution = is_main_thread ? hash_mix(found->execution, hash_task_id(finder)) | 1
                                              : found->execution;
        }
    }
    if (!found->task_source)
        find_generator(finder, frames, found);
}