#include "native/weave.h"

#define TIMES_TO_TRUST_THE_STACK 3

struct loom {
    struct weave *weave;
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

void weave_fini(struct weave *weave)
{
    array_fini(&weave->strands);
    array_fini(&weave->groups);
    array_fini(&weave->evaluators);
}

static struct function *function_at(const struct loom *loom, size_t index)
{
    return loom->native->frames.items[index].site->function;
}

static bool is_shown(const struct function *function)
{
    return function->kind < FUNCTION_MACHINERY;
}

// The one that evaluator `number - 1` has called, without the machinery at its root.
static struct island find_island(const struct loom *loom, size_t number)
{
    const struct weave *weave = loom->weave;
    struct island island = {
        number ? weave->evaluators.items[number - 1] : loom->native->frames.count,
        number < weave->evaluators.count ? weave->evaluators.items[number] + 1 : 0};
    while (island.root > island.leaf && !is_shown(function_at(loom, island.root - 1)))
        island.root--;
    return island;
}

static size_t group_start(const struct loom *loom, size_t group)
{
    return group < loom->weave->groups.count ? loom->weave->groups.items[group]
                                             : loom->python->count;
}

static const struct python_frame *group_top(const struct loom *loom, size_t group)
{
    size_t index = group_start(loom, group + 1) - 1;
    while (index > group_start(loom, group) && !loom->python->items[index].line_end)
        index--;
    return &loom->python->items[index];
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
static bool runs_group(const struct loom *loom, size_t evaluator, size_t group)
{
    if (group >= loom->weave->groups.count)
        return false;
    const struct python_frame *top = group_top(loom, group);
    size_t index = loom->weave->evaluators.items[evaluator];
    const struct native_frame *loop = &loom->native->frames.items[index];
    // Where each instruction is a function of its own, that one has the pointer.
    const struct native_frame *callee = loop - (index && !is_shown(loop[-1].site->function));
    struct view locals = capture_view(
        loom->capture, loop->sp, index + 1 < loom->native->frames.count ? loop[1].sp : UINT64_MAX);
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

static bool fits_group(const struct loom *loom, size_t evaluator, size_t group)
{
    return loom->is_one_moment || runs_group(loom, evaluator, group);
}

// With no loop in sight, its pointer is in a register still, or wherever a callee saved it.
static bool fits_leaf(const struct loom *loom)
{
    const struct capture *capture = loom->capture;
    size_t groups = loom->weave->groups.count;
    if (loom->is_one_moment || !groups)
        return true;
    const struct python_frame *top = group_top(loom, groups - 1);
    struct view stack = {capture->stack, capture->size},
                registers = {(const uint8_t *)capture->registers, sizeof capture->registers};
    return (shows_line(stack, top) || shows_line(registers, top)) && shows_object(stack, top);
}

static void add_python_up_to(struct loom *loom, size_t group)
{
    for (; loom->woven < group_start(loom, group); loom->woven++)
        array_push(&loom->weave->strands,
                   (struct strand){.python = &loom->python->items[loom->woven]});
}

static void add_island(struct loom *loom, struct island island)
{
    for (size_t i = island.root; i-- > island.leaf;)
        if (is_shown(function_at(loom, i)))
            array_push(&loom->weave->strands, (struct strand){.native = function_at(loom, i)});
}

// How a thread or program starts is the same for all.
static void add_root(struct loom *loom)
{
    struct island island = find_island(loom, 0);
    size_t least = island.leaf + !loom->python->count;
    while (island.root > least && (function_at(loom, island.root - 1)->kind != FUNCTION_PLAIN ||
                                   island.root == loom->native->frames.count))
        island.root--;
    add_island(loom, island);
}

// What is left where the unwinding ended, above the group that evaluator 0 runs.
static bool add_remnant(struct loom *loom, size_t group)
{
    struct island island = find_island(loom, 0);
    if (island.root > island.leaf) {
        if (!(loom->weave->evaluators.count ? fits_group(loom, 0, group) : fits_leaf(loom)))
            return false;
        add_python_up_to(loom, group);
    }
    array_push(&loom->weave->strands, (struct strand){0});
    add_island(loom, island);
    return true;
}

// A fiber's stack has a root of its own, in the middle of the Python stack.
static bool has_same_root(const struct loom *loom)
{
    size_t groups = loom->weave->groups.count, evaluators = loom->weave->evaluators.count;
    if (!loom->native->is_whole || evaluators >= groups)
        return loom->native->is_whole;
    return evaluators && !loom->is_one_moment &&
           (runs_group(loom, 0, 0) || !runs_group(loom, 0, groups - evaluators));
}

static void survey(struct loom *loom)
{
    struct weave *weave = loom->weave;
    weave->strands.count = weave->groups.count = weave->evaluators.count = 0;
    for (size_t i = 0; i < loom->python->count; i++)
        if (!i || loom->python->items[i].is_entry)
            array_push(&weave->groups, i);
    for (size_t i = loom->native->frames.count; i-- > 0;)
        if (function_at(loom, i)->kind == FUNCTION_EVALUATOR)
            array_push(&weave->evaluators, i);
}

bool weave_stacks(struct weave *weave, const python_frames *python,
                  const struct native_stack *native, const struct capture *capture,
                  bool is_one_moment)
{
    struct loom loom = {weave, python, native, capture, .woven = 0};
    survey(&loom);
    size_t groups = weave->groups.count, evaluators = weave->evaluators.count;
    loom.is_one_moment = is_one_moment && evaluators <= groups;

    bool fits = true;
    size_t first = 0; // the group of evaluator 0
    if (has_same_root(&loom))
        add_root(&loom);
    else
        fits = add_remnant(&loom, first = groups - MIN(evaluators, groups));
    for (size_t i = 0; i < evaluators; i++) {
        struct island island = find_island(&loom, i + 1);
        if (island.root == island.leaf)
            continue;
        bool ends_alike = (i + 1 == evaluators) == (first + i + 1 == groups);
        if (!ends_alike || !fits_group(&loom, i, first + i)) {
            fits = false;
            break;
        }
        add_python_up_to(&loom, first + i + 1);
        add_island(&loom, island);
    }
    add_python_up_to(&loom, groups);
    return fits;
}
