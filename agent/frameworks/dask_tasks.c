// The function that runs a Dask task has its key in a local variable.
#include "frameworks/tasks.h"

#include "common/text.h"
#include "cpython/object.h"
#include "cpython/repr.h"

// The same for as long as the task runs; 0 if the key cannot be read. Printing a tuple takes a read
// for each item, so it is done once. A new key can have an old one's address, but hardly its hash
// or its items too. A string's header will not do: it changes when Python caches its hash or its
// UTF-8.
static uint64_t fingerprint(struct task_finder *finder, const struct raw_frame *frame,
                            struct object *key)
{
    const struct python *python = finder->python;
    const struct layout *layout = &python->layout;
    if (!object_open(python, frame_read_local(python, frame, frame->code->task_entry_info.local),
                     key))
        return 0;
    if (key->type.flags & OBJECT_TUPLE) {
        struct view start = {key->bytes, key->size};
        uint64_t length = MIN(view_word(start, layout->object_length), sizeof key->bytes);
        start.size = MIN(start.size, layout->tuple_items + length * sizeof(remote_address));
        start = view_from(start, layout->object_type); // past the count of references
        return hash_bytes(key->address, start.bytes, start.size) | 1;
    }
    struct buffer *name = &finder->name;
    size_t start = name->size;
    uint64_t hash =
        repr_append(python, key, name)
            ? hash_bytes(key->address, buffer_text(name) + start, name->size - start) | 1
            : 0;
    buffer_truncate(name, start);
    return hash;
}

static void read_key(struct task_finder *finder, const raw_frames *frames,
                     const struct raw_frame *frame, struct found_task *found)
{
    (void)frames;
    if (found->task_source)
        return;
    struct object key;
    uint64_t execution = fingerprint(finder, frame, &key);
    // The task may end, and its key be freed, while we print it.
    if (execution && (execution == found->execution ||
                      (repr_append(finder->python, &key, &finder->name) &&
                       fingerprint(finder, frame, &key) == execution &&
                       frame_read_local(finder->python, frame,
                                        frame->code->task_entry_info.local) == key.address))) {
        found->task_source = TASK_SOURCE_DASK;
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

const struct task_entry dask_task_entries[] = {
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
