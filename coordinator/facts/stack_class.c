#include "facts/stack_class.h"

#include "common/text.h"

#include <string.h>

struct trait {
    bool is_known, is_module;
    enum origin origin;
    enum activity activity;
    const struct framework *framework;
    uint64_t package; // a hash of its name
};

// In these tables, a path is the start of one within site-packages or the standard library.
static const struct framework frameworks[] = {
    {"ray/", "Ray", false},
    {"distributed/", "Dask", true},
    {"dask/", "Dask", true},
    {"metaflow/", "Metaflow", false},
};

// The parts of frameworks that do a job's work, rather than arrange it.
static const char *const engines[] = {"dask/array/", "dask/bag/", "dask/dataframe/", "ray/rllib/"};

// clang-format off
static const char *const plumbing[] = {
    "asyncio/", "concurrent/", "contextlib.py", "multiprocessing/", "queue.py", "runpy.py",
    "selectors.py", "subprocess.py", "threading.py", "<frozen runpy>", "<frozen importlib",
    // What the frameworks and launchers are built on.
    "aiohttp/", "bokeh/", "click/", "cloudpickle/", "google/protobuf/", "grpc/", "ipykernel/",
    "IPython/", "joblib/", "msgpack/", "opentelemetry/", "profcoord/", "prometheus_client/",
    "psutil/", "sacred/", "sortedcontainers/", "tblib/", "tlz/", "toolz/", "tornado/", "traitlets/",
    "yaml/", "zict/", "zmq/",
};

static const struct {
    enum activity activity;
    const char *path, *function; // the second may be null
} activities[] = {
    {ACTIVITY_QUEUEING, "queue.py", "get"},
    {ACTIVITY_QUEUEING, "multiprocessing/queues.py", "get"},

    {ACTIVITY_LOADING, "torch/utils/data/", NULL},
    {ACTIVITY_LOADING, "tensorflow/python/data/", NULL},
    {ACTIVITY_LOADING, "ray/data/iterator.py", NULL},
    {ACTIVITY_LOADING, "datasets/", NULL},
    {ACTIVITY_LOADING, "pandas/io/", NULL},
    {ACTIVITY_LOADING, "pyarrow/parquet/", NULL},
    {ACTIVITY_LOADING, "fsspec/", NULL},
    {ACTIVITY_LOADING, "botocore/", NULL},
    {ACTIVITY_LOADING, "http/client.py", NULL},
    {ACTIVITY_LOADING, "sqlalchemy/", NULL},

    {ACTIVITY_SERIALIZING, "pickle.py", NULL},
    {ACTIVITY_SERIALIZING, "cloudpickle/", NULL},
    {ACTIVITY_SERIALIZING, "dill/", NULL},
    {ACTIVITY_SERIALIZING, "msgpack/", NULL},
    {ACTIVITY_SERIALIZING, "multiprocessing/reduction.py", NULL},
    {ACTIVITY_SERIALIZING, "multiprocessing/connection.py", "send"},
    {ACTIVITY_SERIALIZING, "multiprocessing/connection.py", "recv"},
    {ACTIVITY_SERIALIZING, "ray/cloudpickle/", NULL},
    {ACTIVITY_SERIALIZING, "ray/_private/serialization.py", NULL},
    {ACTIVITY_SERIALIZING, "ray/_private/worker.py", "put_object"},
    {ACTIVITY_SERIALIZING, "distributed/protocol/", NULL},
    {ACTIVITY_SERIALIZING, "distributed/comm/", "read"},
    {ACTIVITY_SERIALIZING, "distributed/comm/", "write"},
    {ACTIVITY_SERIALIZING, "tornado/iostream.py", "read_from_fd"},
    {ACTIVITY_SERIALIZING, "tornado/iostream.py", "write_to_fd"},
    {ACTIVITY_SERIALIZING, "zict/file.py", NULL},
    {ACTIVITY_SERIALIZING, "metaflow/datastore/", NULL},

    {ACTIVITY_COLLECTIVE, "torch/distributed/distributed_c10d.py", NULL},
    {ACTIVITY_COLLECTIVE, "ray/util/collective/", NULL},
    {ACTIVITY_COLLECTIVE, "horovod/", NULL},

    {ACTIVITY_IMPORTING, "<frozen importlib", NULL},
    {ACTIVITY_IMPORTING, "importlib/_bootstrap", NULL},
};
// clang-format on

static bool starts_with_any(const char *path, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_starts_with(path, starts[i]))
            return true;
    return false;
}

// Moves `*path` to within its library.
static enum origin find_library(const char **path)
{
    const char *packages = strstr(*path, "-packages/"), *standard = strstr(*path, "/python3.");
    if (packages) {
        *path = packages + strlen("-packages/");
        return ORIGIN_PACKAGE;
    }
    if (standard && (standard = strchr(standard + 1, '/'))) {
        *path = standard + 1;
        return ORIGIN_STANDARD;
    }
    if (text_starts_with(*path, "<frozen "))
        return ORIGIN_STANDARD;
    bool is_launcher =
        text_starts_with(path_shorten(*path), "bin/") && !text_ends_with(*path, ".py");
    return is_launcher ? ORIGIN_NONE : text_equal(*path, "<string>") ? ORIGIN_STRING : ORIGIN_USER;
}

static struct trait study(const char *function, const char *path)
{
    struct trait trait = {true, .origin = find_library(&path)};
    trait.is_module = text_equal(function, "<module>");
    if (trait.origin != ORIGIN_STANDARD && trait.origin != ORIGIN_PACKAGE)
        return trait;
    trait.package = hash_bytes(0, path, strcspn(path, "/"));
    for (size_t i = 0; i < COUNT_OF(frameworks); i++)
        if (text_starts_with(path, frameworks[i].path))
            trait.framework = &frameworks[i];
    if (trait.framework ? !starts_with_any(path, engines, COUNT_OF(engines))
                        : starts_with_any(path, plumbing, COUNT_OF(plumbing)))
        trait.origin = ORIGIN_PLUMBING;

    const char *dot = strrchr(function, '.');
    for (size_t i = 0; i < COUNT_OF(activities); i++)
        if (text_starts_with(path, activities[i].path) &&
            (!activities[i].function ||
             text_equal(dot ? dot + 1 : function, activities[i].function)))
            trait.activity = activities[i].activity;
    return trait;
}

static struct trait trait_of_leaf(struct stack_classes *classes, uint32_t stack)
{
    const struct dictionary *dictionary = classes->dictionary;
    if (stack == EMPTY_STACK)
        return (struct trait){0};
    uint32_t id = dictionary_stack(dictionary, stack).frame;
    struct frame frame = dictionary_frame(dictionary, id);
    array_extend_to(&classes->by_frame, id);
    if (!classes->by_frame.items[id].is_known && frame.file != EMPTY_STRING &&
        frame.line != NATIVE_LINE)
        classes->by_frame.items[id] = study(dictionary_string(dictionary, frame.function),
                                            dictionary_string(dictionary, frame.file));
    return classes->by_frame.items[id];
}

static struct stack_class extend(struct stack_classes *classes, struct stack_class class,
                                 uint32_t stack)
{
    struct trait leaf = trait_of_leaf(classes, stack), own = trait_of_leaf(classes, class.own);
    class.origin = leaf.origin;
    class.framework = class.framework ? class.framework : leaf.framework;
    // A module may do all its work as it is imported.
    if (leaf.origin == ORIGIN_USER && class.activity == ACTIVITY_IMPORTING)
        class.activity = ACTIVITY_OTHER;
    class.activity = MAX(class.activity, leaf.activity);

    // Python's -c also starts multiprocessing's children, and then goes straight into plumbing.
    uint32_t parent = dictionary_stack(classes->dictionary, stack).parent;
    if (leaf.origin == ORIGIN_PLUMBING && class.own == parent && parent &&
        own.origin == ORIGIN_STRING && !dictionary_stack(classes->dictionary, parent).parent)
        class.own = EMPTY_STACK;
    // A pool can be given a program's text, too.
    bool is_script = leaf.is_module && !class.own && class.activity != ACTIVITY_IMPORTING;
    bool is_command =
        leaf.origin == ORIGIN_STRING && (!parent || own.origin == ORIGIN_STRING || is_script);
    bool is_installed_job =
        leaf.origin == ORIGIN_PACKAGE && own.origin != ORIGIN_USER &&
        (class.own ? leaf.package == own.package : class.activity <= ACTIVITY_LOADING);
    if (leaf.origin == ORIGIN_USER || is_installed_job || is_command) {
        class.own = stack;
        class.callee = EMPTY_STACK;
    } else if (class.own && !class.callee && leaf.origin > ORIGIN_STRING) {
        class.callee = stack;
    }
    if (class.own == stack || (leaf.origin != ORIGIN_PLUMBING && class.plain == parent))
        class.plain = stack;
    return class;
}

struct stack_class stack_classes_find(struct stack_classes *classes, uint32_t stack)
{
    array_extend_to(&classes->by_stack, EMPTY_STACK);
    // A stack's number is higher than its parent's.
    for (uint32_t id = classes->by_stack.count; id <= stack; id++) {
        uint32_t parent = dictionary_stack(classes->dictionary, id).parent;
        struct stack_class class = extend(classes, classes->by_stack.items[parent], id);
        array_push(&classes->by_stack, class);
    }
    return classes->by_stack.items[stack];
}

void stack_classes_fini(struct stack_classes *classes)
{
    array_fini(&classes->by_stack);
    array_fini(&classes->by_frame);
}

const char *path_shorten(const char *path)
{
    const char *start = path + strlen(path);
    for (int slashes = 0; start > path; start--)
        if (start[-1] == '/' && ++slashes == 2)
            break;
    return start;
}

void path_append_package(const char *path, struct buffer *name)
{
    enum origin origin = find_library(&path);
    if (origin == ORIGIN_USER || origin <= ORIGIN_STRING)
        buffer_append_text(name, "[own code]");
    else if (text_starts_with(path, "<frozen "))
        buffer_append(name, path + strlen("<frozen "), strcspn(path + strlen("<frozen "), ".>"));
    else
        buffer_append(name, path, strcspn(path, "/."));
}
