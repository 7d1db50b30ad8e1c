// The function that runs a Dask task has its key in a local variable.
#include "frameworks/tasks.h"

#include "common/text.h"
#include "cpython/object.h"
#include "cpython/repr.h"

#define FINGERPRINT_SIZE 64

// Printing a tuple takes many reads, so it is done once. A new key can have an old one's address,
// but hardly its hash or its items too. What lies past the items is another object's.
static uint64_t hash_tuple(const struct python *python, remote_address key, struct view start)
{
    const struct layout *layout = &python->layout;
    uint64_t length = MIN(view_word(start, layout->object_length), FINGERPRINT_SIZE);
    start.size = MIN(start.size, layout->tuple_items + length * sizeof(remote_address));
    start = view_from(start, layout->object_type); // past the count of references
    return hash_bytes(key, start.bytes, start.size) | 1;
}

// A string's header will not do: it changes when Python caches the string's hash or its UTF-8.
static uint64_t hash_printed(struct task_finder *finder, remote_address key)
{
    struct buffer *name = &finder->name;
    size_t start = name->size;
    uint64_t hash = repr_append(finder->python, key, name)
                        ? hash_bytes(key, buffer_text(name) + start, name->size - start) | 1
                        : 0;
    buffer_truncate(name, start);
    return hash;
}

// The same for as long as the task runs; 0 if the key cannot be read.
static uint64_t fingerprint(struct task_finder *finder, remote_address key)
{
    const struct python *python = finder->python;
    uint8_t bytes[FINGERPRINT_SIZE];
    struct view start = {bytes, MIN(sizeof bytes, PAGE_BYTES - key % PAGE_BYTES)};
    if (!key || !memory_read(python->memory, key, start.size, bytes))
        return 0;
    remote_address type = view_word(start, python->layout.object_type);
    return python_field(python, type, python->layout.type_flags) & OBJECT_TUPLE
               ? hash_tuple(python, key, start)
               : hash_printed(finder, key);
}

static void read_key(struct task_finder *finder, const raw_frames *frames,
                     const struct raw_frame *frame, struct found_task *found)
{
    (void)frames;
    if (found->bond)
        return;
    const struct python *python = finder->python;
    remote_address key = frame_read_local(python, frame, frame->code->survey.local);
    uint64_t execution = fingerprint(finder, key);
    // The task may end, and its key be freed, while we print it.
    if (execution &&
        (execution == found->execution ||
         (repr_append(python, key, &finder->name) &&
          fingerprint(finder, frame_read_local(python, frame, frame->code->survey.local)) ==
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
