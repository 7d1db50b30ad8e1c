#include "cpython/thread_names.h"

#include "cpython/object.h"

void thread_names_fini(struct thread_names *names)
{
    map_fini(&names->objects);
}

void thread_names_refresh(struct thread_names *names, const struct python *python)
{
    dict_items items = {0};
    if (!dict_read(python, global_find(python, &names->active, "threading", "_active"), &items))
        return;
    map_clear(&names->objects);
    // An integer below 2^61 - 1 is its own hash, so thousands of keys need not be read.
    array_each(item, &items)
        if (item->hash)
            map_put(&names->objects, item->hash, item->value);
    array_fini(&items);
}

bool thread_names_read(const struct thread_names *names, const struct python *python,
                       uint64_t pthread, struct buffer *name)
{
    remote_address thread = map_get(&names->objects, pthread);
    return thread && object_read_text(python, object_attribute(python, thread, "_name"), name);
}
