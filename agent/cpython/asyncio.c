#include "cpython/asyncio.h"

#include "common/clock.h"
#include "cpython/object.h"

#include <inttypes.h>

#define TASK_WORDS 28
#define MAX_REMEMBERED_TASKS 16384
#define MAX_EVENT_LOOPS 64

void asyncio_fini(struct asyncio *asyncio)
{
    map_fini(&asyncio->tasks);
    array_fini(&asyncio->items);
}

bool asyncio_read_name(const struct python *python, remote_address address, struct buffer *name)
{
    struct object object;
    uint64_t number; // of a default name, until someone asks for it
    bool is_negative;
    if (!object_open(python, address, &object))
        return false;
    if (!object_integer(python, &object, &number, &is_negative))
        return object_text(python, &object, name);
    buffer_format(name, "Task-%" PRIu64, number);
    return true;
}

static bool has_ended(const struct python *python, remote_address coroutine)
{
    uint64_t state = python_field(python, coroutine, python->layout.generator_state);
    return python->layout.generator_state_ended == ABSENT
               ? !state
               : (uint8_t)state == python->layout.generator_state_ended;
}

bool asyncio_name_task(const struct asyncio *asyncio, const struct python *python,
                       remote_address task, struct buffer *name)
{
    struct asyncio_task_tail tail;
    return memory_read(python->memory,
                       task + asyncio->name_offset - offsetof(struct asyncio_task_tail, name),
                       offsetof(struct asyncio_task_tail, context), &tail) &&
           tail.coroutine && !has_ended(python, tail.coroutine) &&
           asyncio_read_name(python, tail.name, name);
}

// In every version a task's name follows its coroutine.
static bool read_name(struct asyncio *asyncio, const struct python *python, remote_address task,
                      remote_address coroutine, struct buffer *name)
{
    remote_address words[TASK_WORDS];
    if (!task || !memory_read(python->memory, task, sizeof words, words))
        return false;
    for (size_t i = 1; i < TASK_WORDS; i++) {
        if (words[i - 1] == coroutine && asyncio_read_name(python, words[i], name)) {
            asyncio->name_offset = (int32_t)(i * sizeof *words);
            return true;
        }
    }
    return false;
}

remote_address asyncio_coroutine(struct asyncio *asyncio, const struct python *python,
                                 remote_address task)
{
    for (int32_t word = 1; !asyncio->name_offset && word < TASK_WORDS; word++) {
        int32_t offset = word * (int32_t)sizeof task;
        if (object_type_is_named(python, python_field(python, task, offset), "coroutine"))
            asyncio->name_offset = offset + (int32_t)sizeof task;
    }
    return asyncio->name_offset
               ? python_field(python, task, asyncio->name_offset - (int32_t)sizeof task)
               : 0;
}

static remote_address outermost_coroutine(const raw_frames *frames)
{
    for (size_t i = frames->count; i-- > 0;)
        if (frames->items[i].code && frames->items[i].code->is_coroutine)
            return frames->items[i].generator;
    return 0;
}

static bool try_task(struct asyncio *asyncio, const struct python *python, remote_address task,
                     remote_address coroutine, struct buffer *name)
{
    if (!read_name(asyncio, python, task, coroutine, name))
        return false;
    if (asyncio->tasks.count == MAX_REMEMBERED_TASKS)
        map_clear(&asyncio->tasks);
    map_put(&asyncio->tasks, coroutine, task);
    return true;
}

remote_address asyncio_task_name(struct asyncio *asyncio, const struct python *python,
                                 const struct stack_reader *stack, int64_t now_ns,
                                 struct buffer *name)
{
    // The loop may be running another task by now, so each candidate must hold this coroutine.
    remote_address coroutine = outermost_coroutine(&stack->frames);
    remote_address task = map_get(&asyncio->tasks, coroutine);
    if (!coroutine || read_name(asyncio, python, task, coroutine, name))
        return task;
    if (try_task(asyncio, python, stack->asyncio_task, coroutine, name))
        return stack->asyncio_task;
    if (python->layout.thread_asyncio_task != ABSENT)
        return 0;

    if (now_ns >= asyncio->next_search_ns &&
        !global_find(python, &asyncio->current_tasks, "asyncio.tasks", "_current_tasks"))
        asyncio->next_search_ns = now_ns + SECOND;
    if (!dict_read(python, asyncio->current_tasks.found, &asyncio->items))
        return 0;
    for (size_t i = 0; i < MIN(asyncio->items.count, MAX_EVENT_LOOPS); i++)
        if (try_task(asyncio, python, asyncio->items.items[i].value, coroutine, name))
            return asyncio->items.items[i].value;
    return 0;
}
