#include "cpython/asyncio_list.h"

#define MAX_THREADS_ASKED 64
#define SLOTS_PER_ITEM 8 // a set that has grown does not shrink

// From 3.14 each thread state has a ring of its tasks.
static bool read_ring(const struct asyncio *asyncio, const struct python *python,
                      remote_address thread_state, size_t limit, asyncio_task_list *tasks)
{
    remote_address head =
        thread_state + python->layout.thread_size + python->layout.thread_asyncio_tasks;
    size_t distance = asyncio->name_offset + offsetof(struct asyncio_task_tail, next) -
                      offsetof(struct asyncio_task_tail, name);
    for (remote_address link = head; (link = memory_word(python->memory, link)) != head;) {
        if (!link || tasks->count == limit)
            return false;
        array_push(tasks, link - distance);
    }
    return true;
}

// Before that, the module has a WeakSet of them.
static bool read_weak_set(struct asyncio *asyncio, const struct python *python, size_t limit,
                          asyncio_task_list *tasks)
{
    const struct layout *layout = &python->layout;
    if (!asyncio->task_set) {
        remote_address weak_set =
            global_find(python, &asyncio->all_tasks, "asyncio.tasks", "_scheduled_tasks");
        weak_set = weak_set
                       ? weak_set
                       : global_find(python, &asyncio->all_tasks, "asyncio.tasks", "_all_tasks");
        asyncio->task_set = object_attribute(python, weak_set, "data");
    }
    struct slot {
        remote_address key;
        int64_t hash; // -1 if the key has been removed
    };
    uint64_t mask = python_field(python, asyncio->task_set, layout->set_mask);
    if (!mask || mask >= limit * SLOTS_PER_ITEM)
        return false;
    struct slot *slots = allocate(mask + 1, sizeof *slots);
    bool is_read =
        memory_read(python->memory, python_field(python, asyncio->task_set, layout->set_table),
                    (mask + 1) * sizeof *slots, slots);
    for (size_t i = 0; is_read && i <= mask; i++) {
        if (slots[i].key && slots[i].hash != -1 && (is_read = tasks->count < limit))
            array_push(tasks, python_field(python, slots[i].key, layout->weak_reference_object));
    }
    free(slots);
    return is_read;
}

bool asyncio_list(struct asyncio *asyncio, const struct python *python,
                  const struct threads *threads, size_t limit, asyncio_task_list *tasks)
{
    tasks->count = 0;
    if (python->layout.thread_asyncio_tasks == ABSENT)
        return read_weak_set(asyncio, python, limit, tasks);
    bool is_read = threads->states.count <= MAX_THREADS_ASKED;
    for (size_t i = 0; is_read && i < threads->states.count; i++)
        is_read = read_ring(asyncio, python, threads->states.items[i].address, limit, tasks);
    return is_read;
}
