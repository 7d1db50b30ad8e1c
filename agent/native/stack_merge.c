#include "native/stack_merge.h"

#define TIMES_TO_TRUST_THE_STACK 3

struct merger {
    struct stack_merge *merge;
    const python_frames *python;
    const struct native_stack *native;
    const struct capture *capture;
    bool is_one_moment;
    size_t woven; // Python frames
};

// Native frames, from `root` down to `leaf`, which has the lower index. `root` is not one of them.
struct island {
    size_t root, leaf;
};

void stack_merge_fini(struct stack_merge *merge)
{
    array_fini(&merge->frames);
    array_fini(&merge->groups);
    array_fini(&merge->evaluators);
}

static struct function *function_at(const struct merger *merger, size_t index)
{
    return merger->native->frames.items[index].site->function;
}

static bool is_shown(const struct function *function)
{
    return function->kind < FUNCTION_MACHINERY;
}

// The one that evaluator `number - 1` has called, without the machinery at its root.
static struct island find_island(const struct merger *merger, size_t number)
{
    const struct stack_merge *merge = merger->merge;
    struct island island = {
        number ? merge->evaluators.items[number - 1] : merger->native->frames.count,
        number < merge->evaluators.count ? merge->evaluators.items[number] + 1 : 0};
    while (island.root > island.leaf && !is_shown(function_at(merger, island.root - 1)))
        island.root--;
    return island;
}

static size_t group_start(const struct merger *merger, size_t group)
{
    return group < merger->merge->groups.count ? merger->merge->groups.items[group]
                                               : merger->python->count;
}

static const struct python_frame *group_top(const struct merger *merger, size_t group)
{
    size_t index = group_start(merger, group + 1) - 1;
    while (index > group_start(merger, group) && !merger->python->items[index].line_end)
        index--;
    return &merger->python->items[index];
}

static bool has_word(struct view words, uint64_t after, uint64_t last)
{
    for (int64_t at = 0; at < (int64_t)words.size; at += sizeof(uint64_t))
        if (view_word(words, at) > after && view_word(words, at) <= last)
            return true;
    return false;
}

// The loop's pointer is past the start of the instruction that it runs.
static bool shows_line(struct view words, const struct python_frame *frame)
{
    return has_word(words, frame->line_start, frame->line_end);
}

static bool shows_object(struct view words, const struct python_frame *frame)
{
    return !frame->object || has_word(words, frame->object - 1, frame->object);
}

static struct view registers_of(const struct native_frame *frame)
{
    return (struct view){(const uint8_t *)frame->preserved, sizeof frame->preserved};
}

// Whether the capture itself shows that this call of the loop was at the group's line. The loop's
// locals may hold a pointer from any earlier moment, so they count only where no register has it.
static bool runs_group(const struct merger *merger, size_t evaluator, size_t group)
{
    if (group >= merger->merge->groups.count)
        return false;
    const struct python_frame *top = group_top(merger, group);
    size_t index = merger->merge->evaluators.items[evaluator];
    const struct native_frame *loop = &merger->native->frames.items[index];
    // Where each instruction is a function of its own, that one has the pointer.
    const struct native_frame *callee = loop - (index && !is_shown(loop[-1].site->function));
    struct view locals =
        capture_view(merger->capture, loop->sp,
                     index + 1 < merger->native->frames.count ? loop[1].sp : UINT64_MAX);
    if (!shows_object(registers_of(loop), top) && !shows_object(locals, top))
        return false;

    struct site *site = loop->site;
    if (shows_line(registers_of(loop), top) || shows_line(registers_of(callee), top))
        return site->was_in_register = true;
    if (site->was_in_register || !shows_line(locals, top))
        return false;
    site->times_on_stack += site->times_on_stack < TIMES_TO_TRUST_THE_STACK;
    return site->times_on_stack == TIMES_TO_TRUST_THE_STACK;
}

static bool fits_group(const struct merger *merger, size_t evaluator, size_t group)
{
    return merger->is_one_moment || runs_group(merger, evaluator, group);
}

// With no loop in sight, its pointer is in a register still, or wherever a callee saved it.
static bool fits_leaf(const struct merger *merger)
{
    const struct capture *capture = merger->capture;
    size_t groups = merger->merge->groups.count;
    if (merger->is_one_moment || !groups)
        return true;
    const struct python_frame *top = group_top(merger, groups - 1);
    struct view stack = {capture->stack, capture->size},
                registers = {(const uint8_t *)capture->registers, sizeof capture->registers};
    return (shows_line(stack, top) || shows_line(registers, top)) && shows_object(stack, top);
}

static void add_python_up_to(struct merger *merger, size_t group)
{
    for (; merger->woven < group_start(merger, group); merger->woven++)
        array_push(&merger->merge->frames,
                   (struct merged_frame){.python = &merger->python->items[merger->woven]});
}

static void add_island(struct merger *merger, struct island island)
{
    for (size_t i = island.root; i-- > island.leaf;)
        if (is_shown(function_at(merger, i)))
            array_push(&merger->merge->frames,
                       (struct merged_frame){.native = function_at(merger, i)});
}

// How a thread or program starts is the same for all.
static void add_root(struct merger *merger)
{
    struct island island = find_island(merger, 0);
    size_t least = island.leaf + !merger->python->count;
    while (island.root > least && (function_at(merger, island.root - 1)->kind != FUNCTION_PLAIN ||
                                   island.root == merger->native->frames.count))
        island.root--;
    add_island(merger, island);
}

// What is left where the unwinding ended, above the group that evaluator 0 runs.
static bool add_remnant(struct merger *merger, size_t group)
{
    struct island island = find_island(merger, 0);
    if (island.root > island.leaf) {
        if (!(merger->merge->evaluators.count ? fits_group(merger, 0, group) : fits_leaf(merger)))
            return false;
        add_python_up_to(merger, group);
    }
    array_push(&merger->merge->frames, (struct merged_frame){0});
    add_island(merger, island);
    return true;
}

// A fiber's stack has a root of its own, in the middle of the Python stack.
static bool has_same_root(const struct merger *merger)
{
    size_t groups = merger->merge->groups.count, evaluators = merger->merge->evaluators.count;
    // musl has no rules for its own functions, those that start a program or a thread among them.
    if (groups && evaluators == groups &&
        function_at(merger, merger->native->frames.count - 1)->kind == FUNCTION_OF_LIBC)
        return true;
    if (!merger->native->is_whole || evaluators >= groups)
        return merger->native->is_whole;
    return evaluators && !merger->is_one_moment &&
           (runs_group(merger, 0, 0) || !runs_group(merger, 0, groups - evaluators));
}

static void find_python_loops(struct merger *merger)
{
    struct stack_merge *merge = merger->merge;
    merge->frames.count = merge->groups.count = merge->evaluators.count = 0;
    for (size_t i = 0; i < merger->python->count; i++)
        if (!i || merger->python->items[i].is_entry)
            array_push(&merge->groups, i);
    for (size_t i = merger->native->frames.count; i-- > 0;)
        if (function_at(merger, i)->kind == FUNCTION_EVALUATOR)
            array_push(&merge->evaluators, i);
}

bool stack_merge_run(struct stack_merge *merge, const python_frames *python,
                     const struct native_stack *native, const struct capture *capture,
                     bool is_one_moment)
{
    struct merger merger = {merge, python, native, capture, .woven = 0};
    find_python_loops(&merger);
    size_t groups = merge->groups.count, evaluators = merge->evaluators.count;
    merger.is_one_moment = is_one_moment && evaluators <= groups;

    bool fits = true;
    size_t first = 0; // the group of evaluator 0
    if (has_same_root(&merger))
        add_root(&merger);
    else
        fits = add_remnant(&merger, first = groups - MIN(evaluators, groups));
    for (size_t i = 0; i < evaluators; i++) {
        struct island island = find_island(&merger, i + 1);
        if (island.root == island.leaf)
            continue;
        bool ends_alike = (i + 1 == evaluators) == (first + i + 1 == groups);
        if (!ends_alike || !fits_group(&merger, i, first + i)) {
            fits = false;
            break;
        }
        add_python_up_to(&merger, first + i + 1);
        add_island(&merger, island);
    }
    add_python_up_to(&merger, groups);
    return fits;
}
