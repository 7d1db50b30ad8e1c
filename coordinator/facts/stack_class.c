#include "facts/stack_class.h"

#include "common/text.h"

#include <string.h>

struct trait {
    bool is_known, is_module, is_collecting, is_a_gpu_wait;
    struct code_class code;
};

// CUDA's and HIP's, such as cuStreamSynchronize.
static bool is_a_gpu_wait(const char *native_function)
{
    return (text_starts_with(native_function, "cu") || text_starts_with(native_function, "hip")) &&
           strstr(native_function, "Synchronize");
}

static struct trait study(const struct stack_classes *classes, struct frame frame)
{
    const char *function = dictionary_string(classes->dictionary, frame.function);
    struct trait trait = {true, text_equal(function, "<module>"),
                          .is_collecting = text_equal(function, MARKER_GC)};
    trait.is_a_gpu_wait = frame.line == NATIVE_LINE && is_a_gpu_wait(function);
    if (frame.file != EMPTY_STRING && frame.line != NATIVE_LINE)
        trait.code = code_classify(classes->rules,
                                   dictionary_string(classes->dictionary, frame.file), function);
    return trait;
}

static struct trait trait_of_leaf(struct stack_classes *classes, uint32_t stack)
{
    const struct dictionary *dictionary = classes->dictionary;
    if (stack == EMPTY_STACK)
        return (struct trait){0};
    uint32_t id = dictionary_stack(dictionary, stack).frame;
    array_extend_to(&classes->by_frame, id);
    if (!classes->by_frame.items[id].is_known)
        classes->by_frame.items[id] = study(classes, dictionary_frame(dictionary, id));
    return classes->by_frame.items[id];
}

static struct stack_class extend(struct stack_classes *classes, struct stack_class class,
                                 uint32_t stack)
{
    struct trait leaf = trait_of_leaf(classes, stack), own = trait_of_leaf(classes, class.own);
    class.origin = leaf.code.origin;
    class.framework = class.framework ? class.framework : leaf.code.framework;
    class.is_collecting |= leaf.is_collecting;
    class.is_serving |= leaf.code.serves;
    // A notebook's cell is a module, and its kernel's loop has nothing else to do.
    class.is_on_a_loop = leaf.code.runs_an_event_loop || (class.is_on_a_loop && !leaf.is_module);
    // A module may do all its work as it is imported.
    if (leaf.code.origin == ORIGIN_USER && class.activity == ACTIVITY_IMPORTING)
        class.activity = ACTIVITY_OTHER;
    class.activity = MAX(class.activity, leaf.code.activity);
    class.phase = MAX(class.phase, leaf.code.phase);
    class.waits_for_gpu |= leaf.code.waits_for_gpu || leaf.is_a_gpu_wait;

    // Python's -c also starts multiprocessing's children, and then goes straight into plumbing.
    uint32_t parent = dictionary_stack(classes->dictionary, stack).parent;
    if (leaf.code.origin == ORIGIN_PLUMBING && class.own == parent && parent &&
        own.code.origin == ORIGIN_STRING && !dictionary_stack(classes->dictionary, parent).parent)
        class.own = EMPTY_STACK;
    // A pool can be given a program's text, too.
    bool is_script = leaf.is_module && !class.own && class.activity != ACTIVITY_IMPORTING;
    bool is_command = leaf.code.origin == ORIGIN_STRING &&
                      (!parent || own.code.origin == ORIGIN_STRING || is_script);
    bool is_installed_job =
        leaf.code.origin == ORIGIN_PACKAGE && own.code.origin != ORIGIN_USER &&
        (class.own ? leaf.code.package == own.code.package : class.activity <= ACTIVITY_LOADING);
    if (leaf.code.origin == ORIGIN_USER || is_installed_job || is_command) {
        class.own = stack;
        class.is_own_on_a_loop = class.is_on_a_loop;
        class.callee = EMPTY_STACK;
    } else if (class.own && !class.callee && leaf.code.origin > ORIGIN_STRING) {
        class.callee = stack;
    }
    if (class.own == stack || (leaf.code.origin != ORIGIN_PLUMBING && class.plain == parent))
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
