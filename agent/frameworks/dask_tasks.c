// The function that runs a Dask task has its key in a local variable.
#include "frameworks/tasks.h"

#include "common/text.h"
#include "cpython/object.h"
#include "cpython/repr.h"

#define FINGERPRINT_SIZE 64

// Of the key's first bytes, those that are its own. What lies past it is another object's.
static size_t own_size(const struct python *python, struct view start)
{
    const struct layout *layout = &python->layout;
    uint64_t length = MIN(view_word(start, layout->object_length), FINGERPRINT_SIZE);
    uint64_t kind = python_field(python, view_word(start, layout->object_type), layout->type_flags);
    if (kind & OBJECT_TUPLE)
        return layout->tuple_items + length * sizeof(remote_address);
    return kind & OBJECT_TEXT ? layout->text_ascii_data + length
                              : layout->object_length + sizeof length;
}

// Printing a tuple takes many reads, so it is done once. A new key can have an old one's address,
// but hardly its hash or its items too.
static uint64_t fingerprint(const struct python *python, remote_address key)
{
    uint8_t bytes[FINGERPRINT_SIZE];
    struct view start = {bytes, MIN(sizeof bytes, PAGE_BYTES - key % PAGE_BYTES)};
    if (!key || !memory_read(python->memory, key, start.size, bytes))
        return 0;
    start.size = MIN(start.size, own_size(python, start));
    start = view_from(start, python->layout.object_type); // past the count of references
    return hash_bytes(key, start.bytes, start.size) | 1;
}

static void read_key(struct task_finder *finder, const raw_frames *frames,
                     const struct raw_frame *frame, struct found_task *found)
{
    (void)frames;
    if (found->bond)
        return;
    const struct python *python = finder->python;
    remote_address key = frame_read_local(python, frame, frame->code->survey.local);
    uint64_t execution = fingerprint(python, key);
    // The task may end, and its key be freed, while we print it.
    if (execution &&
        (execution == found->execution ||
         (repr_append(python, key, &finder->name) &&
          fingerprint(python, frame_read_local(python, frame, frame->code->survey.local)) ==
              execution))) {
        found->bond = BOND_DASK;
        found->execution = execution;
    } else {
        buffer_truncate(&finder->name, 0);
    }
}

// A task that is a coroutine runs on the event loop, straight from the method that would otherwise
// wait for a thread.
static void read_key_of_coroutine(struct task_finder *finder, const raw_frames *frames,
                                  const struct raw_frame *frame, struct found_task *found)
{
    const struct code *callee = frame > frames->items ? frame[-1].code : NULL;
    if (callee && (text_equal(callee->name, "_run_task_async") ||
                   text_equal(callee->name, "apply_function_async")))
        read_key(finder, frames, frame, found);
}

const struct landmark dask_landmarks[] = {
    {"distributed/worker.py", "_run_task", "key", read_key},
    {"distributed/worker.py", "_run_actor", "key", read_key},
    {"distributed/worker.py", "execute", "key", read_key_of_coroutine},
    // Before 2024.11.
    {"distributed/worker.py", "apply_function", "key", read_key},
    {"distributed/worker.py", "apply_function_actor", "key", read_key},
    // The threaded scheduler, which needs no cluster.
    {"dask/local.py", "execute_task", "key", read_key},
    {0},
};
