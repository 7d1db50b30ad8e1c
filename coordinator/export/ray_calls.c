#include "export/ray_calls.h"

#include "common/text.h"

#include <string.h>

static const struct {
    const char *file, *function, *name;
} calls[] = {
    {"ray/_private/worker.py", "get", "ray.get"},
    {"ray/_private/worker.py", "put", "ray.put"},
    {"ray/_private/worker.py", "wait", "ray.wait"},
    {"ray/remote_function.py", "_remote", "ray.submit"},
    {"ray/actor.py", "_remote", "ray.submit"},
};

const char *ray_call_name(const char *function, const char *file)
{
    const char *dot = strrchr(function, '.');
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (text_equal(dot ? dot + 1 : function, calls[i].function) &&
            text_ends_with(file, calls[i].file))
            return calls[i].name;
    return NULL;
}
