// Every function below the job's own gets the time of the stacks that it is on, once however often
// it recurses. The focus is the deepest of those with a large share. A package's function says more
// than the standard library's or the system's, and so goes first.
#include "findings/focus.h"

#include "common/text.h"

#include <string.h>

#define MIN_SHARE 0.4

struct function {
    uint32_t frame;
    double elapsed, own_elapsed, depths; // the last is weighted by the first
    const struct stack_tally *counted;   // the last that it was on
    bool is_in_a_package, is_named;
};

struct call {
    uint32_t callee, caller;
    double elapsed;
};

struct call_graph {
    struct profile *profile;
    struct intern function_keys, call_keys;
    ARRAY(struct function) functions;
    ARRAY(struct call) calls;
    struct map line_us; // by the frame at a stack's end
    double elapsed, line_elapsed;
};

static uint32_t function_at(struct dictionary *dictionary, uint32_t stack)
{
    struct frame frame = dictionary_frame(dictionary, dictionary_stack(dictionary, stack).frame);
    frame.line = frame.line == NATIVE_LINE ? NATIVE_LINE : 0;
    return dictionary_add_frame(dictionary, frame);
}

static bool is_in_a_package(struct profile *profile, uint32_t stack)
{
    static const char *const of_the_system[] = {"python", "libpython", "libc.", "libm.", "ld-"};
    struct frame frame =
        dictionary_frame(&profile->dictionary, function_at(&profile->dictionary, stack));
    const char *file = dictionary_string(&profile->dictionary, frame.file),
               *slash = strrchr(file, '/');
    if (frame.line != NATIVE_LINE)
        return strstr(file, "-packages/");
    for (size_t i = 0; i < COUNT_OF(of_the_system); i++)
        if (text_starts_with(slash ? slash + 1 : file, of_the_system[i]))
            return false;
    return true;
}

static void add_call(struct call_graph *graph, struct call call)
{
    uint32_t key[] = {call.callee, call.caller},
             index = intern_add(&graph->call_keys, key, sizeof key);
    array_extend_to(&graph->calls, index);
    call.elapsed += graph->calls.items[index].elapsed;
    graph->calls.items[index] = call;
}

static void add_stack(struct call_graph *graph, const struct stack_tally *tally)
{
    struct dictionary *dictionary = &graph->profile->dictionary;
    uint32_t own = stack_classes_find(&graph->profile->sites.classes, tally->stack).own, depth = 0,
             callee = UINT32_MAX;
    double elapsed = tally->tally.elapsed;
    for (uint32_t at = tally->stack; at > own; at = dictionary_stack(dictionary, at).parent)
        depth++;
    graph->elapsed += elapsed;
    for (uint32_t at = tally->stack; at > own;
         at = dictionary_stack(dictionary, at).parent, depth--) {
        uint32_t frame = function_at(dictionary, at), line = dictionary_stack(dictionary, at).frame;
        if (dictionary_frame(dictionary, frame).file == EMPTY_STRING) // a marker
            continue;
        uint32_t index = intern_add(&graph->function_keys, &frame, sizeof frame);
        if (index == graph->functions.count)
            array_push(
                &graph->functions,
                (struct function){frame, .is_in_a_package = is_in_a_package(graph->profile, at)});
        struct function *function = &graph->functions.items[index];
        if (callee == UINT32_MAX) {
            function->own_elapsed += elapsed;
            map_put(&graph->line_us, line,
                    map_get(&graph->line_us, line) + (uint64_t)(elapsed * 1e6) + 1);
            graph->line_elapsed =
                MAX(graph->line_elapsed, (double)map_get(&graph->line_us, line) / 1e6);
        }
        if (function->counted == tally)
            continue;
        if (callee != UINT32_MAX)
            add_call(graph, (struct call){callee, index, elapsed});
        function->counted = tally;
        function->elapsed += elapsed;
        function->depths += elapsed * depth;
        callee = index;
    }
}

static struct function *find_deepest(struct call_graph *graph, bool must_be_in_a_package)
{
    struct function *deepest = NULL;
    array_each(function, &graph->functions)
        if (function->elapsed >= MIN_SHARE * graph->elapsed &&
            (function->is_in_a_package || !must_be_in_a_package) &&
            (!deepest || function->depths / function->elapsed > deepest->depths / deepest->elapsed))
            deepest = function;
    return deepest;
}

// Of those that have not been named; or null.
static struct function *find_caller(struct call_graph *graph, const struct function *callee)
{
    const struct call *best = NULL;
    array_each(call, &graph->calls)
        if (&graph->functions.items[call->callee] == callee &&
            !graph->functions.items[call->caller].is_named &&
            call->elapsed > (best ? best->elapsed : MIN_SHARE / 2 * callee->elapsed))
            best = call;
    return best ? &graph->functions.items[best->caller] : NULL;
}

static const char *name_of(const struct dictionary *dictionary, uint32_t frame)
{
    return dictionary_string(dictionary, dictionary_frame(dictionary, frame).function);
}

static bool is_stripped(const char *name)
{
    return strstr(name, "+0x");
}

// A comprehension or a lambda is a part of the function that it is written in.
static bool has_a_name(const struct dictionary *dictionary, const struct function *function)
{
    const char *name = name_of(dictionary, function->frame);
    return !text_ends_with(name, ">") && !is_stripped(name);
}

// Operators and decorators mostly pass a call on.
static bool is_worth_naming(const struct dictionary *dictionary, const struct function *function)
{
    const char *name = name_of(dictionary, function->frame);
    return has_a_name(dictionary, function) && !strstr(name, "wrap") &&
           (!text_ends_with(name, "__") || text_ends_with(name, "__init__"));
}

struct focus focus_find(struct analysis *analysis, const struct place *place)
{
    const struct dictionary *dictionary = &analysis->profile->dictionary;
    struct call_graph graph = {.profile = analysis->profile};
    array_each(each, run_stats_load_stacks(analysis->stats))
        if (place_has(place, site_of(analysis, &each->tally)) &&
            place->by_state[each->tally.state] > 0)
            add_stack(&graph, each);
    struct function *innermost = find_deepest(&graph, false),
                    *function = find_deepest(&graph, true);
    function = function ? function : innermost;
    struct focus focus = {0};
    double own_elapsed = function ? function->own_elapsed : 0;
    for (struct function *outer;
         function && !has_a_name(dictionary, function) && (outer = find_caller(&graph, function));
         function = outer) {
        function->is_named = true;
        own_elapsed += outer->own_elapsed;
    }
    if (function)
        focus = (struct focus){
            function->frame + 1,
            .callee = innermost != function && (!innermost->is_named ||
                                                is_stripped(name_of(dictionary, innermost->frame)))
                          ? innermost->frame + 1
                          : 0,
            function->elapsed,
            own_elapsed,
            graph.line_elapsed,
            function->depths / function->elapsed,
            function->is_in_a_package,
            dictionary_frame(dictionary, innermost->frame).line == NATIVE_LINE};
    for (size_t count = 0; function && count < MAX_CALLERS;) {
        function->is_named = true;
        if ((function = find_caller(&graph, function)) && is_worth_naming(dictionary, function) &&
            (function->is_in_a_package || !focus.is_in_a_package))
            focus.callers[count++] = function->frame + 1;
    }
    intern_fini(&graph.function_keys);
    intern_fini(&graph.call_keys);
    array_fini(&graph.functions);
    array_fini(&graph.calls);
    map_fini(&graph.line_us);
    return focus;
}

bool focus_is_on_stack(struct analysis *analysis, const struct focus *focus, uint32_t stack)
{
    struct dictionary *dictionary = &analysis->profile->dictionary;
    while (stack && function_at(dictionary, stack) + 1 != focus->function)
        stack = dictionary_stack(dictionary, stack).parent;
    return stack;
}

const char *say_focus(struct analysis *analysis, const struct place *place,
                      const struct focus *focus)
{
    if (!focus->function || place_main_state(place) >= STATE_BLOCKED)
        return "";
    const char *text = say(analysis, ", and %.0f%% of that is in %s",
                           100 * MIN(focus->elapsed / place->top.amount, 1),
                           say_line(analysis, (struct code_site){.frame = focus->function - 1}));
    if (focus->callee) {
        struct frame callee = dictionary_frame(&analysis->profile->dictionary, focus->callee - 1);
        const char *name = say_string(analysis, callee.function);
        text = is_stripped(name) ? say(analysis, "%s, calling code with no symbols in %s", text,
                                       path_shorten(say_string(analysis, callee.file)))
                                 : say(analysis, "%s, calling %s", text, name);
    }
    for (size_t i = 0; i < MAX_CALLERS && focus->callers[i]; i++)
        text = say(analysis, "%s%s %s", text,
                   !i                                             ? ", under"
                   : i + 1 < MAX_CALLERS && focus->callers[i + 1] ? ","
                                                                  : " and",
                   say_function(analysis, focus->callers[i] - 1));
    return text;
}

const char *finding_set_place(struct analysis *analysis, struct finding *finding,
                              const struct place *place)
{
    struct line_sums lines = {0};
    array_each(tally, &analysis->stats->tallies)
        if (tally->elapsed > 0 && site_of(analysis, tally).function == place->top.site.function)
            line_sums_add(&lines, (struct line_part){tally->site, tally->group, tally->seconds});
    finding_set_line(analysis, finding, place->top);
    finding_add_figure(finding, "seconds", place->seconds);
    finding_add_figure(finding, "share", MIN(place->top.amount / analysis->job_seconds, 1));
    finding_add_lines(analysis, finding, &lines, "seconds");
    line_sums_fini(&lines);
    struct focus focus = focus_find(analysis, place);
    if (focus.function) {
        struct frame frame = dictionary_frame(&analysis->profile->dictionary, focus.function - 1);
        cJSON_AddStringToObject(finding->evidence, "library_function",
                                say_string(analysis, frame.function));
        cJSON_AddStringToObject(finding->evidence, "library_file",
                                dictionary_string(&analysis->profile->dictionary, frame.file));
    }
    return say_focus(analysis, place, &focus);
}
