#include "findings/culprit.h"

#include "common/text.h"

#include <string.h>

#define MIN_SHARE_OF_A_FUNCTION 0.4
#define MIN_SHARE_OF_A_LINE 0.25
#define MIN_SHARE_OF_AN_OWNER 0.75
#define MAX_USUAL_SHARE 0.2

// A part, on the way down its stack.
struct path {
    const struct step_part *part;
    size_t next, end; // in the list of all paths' stacks, each of which is from the root
};

struct amount {
    double more, usual;
    uint32_t stack, function; // the second is an index
};

struct descent {
    struct profile *profile;
    ARRAY(struct path) paths; // those that go through the place reached so far
    number_list stacks;
    double usual_seconds; // of all paths
};

static double excess_of(struct amount amount)
{
    return amount.more - amount.usual;
}

// Now it takes long, and usually it is no great part of the whole.
static bool is_seldom(const struct descent *descent, struct amount amount)
{
    return amount.usual <= MAX_USUAL_SHARE * MIN(amount.more, descent->usual_seconds);
}

static void add_path(struct descent *descent, const struct step_part *part)
{
    const struct dictionary *dictionary = &descent->profile->dictionary;
    size_t first = descent->stacks.count;
    descent->usual_seconds -= MIN(part->seconds, 0);
    for (uint32_t id = part->stack; id != EMPTY_STACK; id = dictionary_stack(dictionary, id).parent)
        array_push(&descent->stacks, id);
    for (size_t low = first, high = descent->stacks.count; low + 1 < high; low++, high--) {
        uint32_t id = descent->stacks.items[low];
        descent->stacks.items[low] = descent->stacks.items[high - 1];
        descent->stacks.items[high - 1] = id;
    }
    array_push(&descent->paths, (struct path){part, first, descent->stacks.count});
}

static struct frame leaf_of(const struct profile *profile, uint32_t stack)
{
    return dictionary_frame(&profile->dictionary,
                            dictionary_stack(&profile->dictionary, stack).frame);
}

// Of the frames that the paths enter next: the function with the most, and its line with the most.
static void choose_next(const struct descent *descent, struct amount *function, struct amount *line)
{
    struct intern function_keys = {0}, line_keys = {0};
    ARRAY(struct amount) functions = {0}, lines = {0};
    array_each(path, &descent->paths) {
        if (path->next == path->end)
            continue;
        uint32_t stack = descent->stacks.items[path->next];
        struct frame frame = leaf_of(descent->profile, stack);
        frame.line = 0;
        uint32_t in_functions = intern_add(&function_keys, &frame, sizeof frame),
                 in_lines = intern_add(&line_keys, &stack, sizeof stack);
        array_extend_to(&functions, in_functions);
        array_extend_to(&lines, in_lines);
        struct amount *both[] = {&functions.items[in_functions], &lines.items[in_lines]};
        for (size_t i = 0; i < COUNT_OF(both); i++)
            *both[i] =
                (struct amount){both[i]->more + MAX(path->part->seconds, 0),
                                both[i]->usual - MIN(path->part->seconds, 0), stack, in_functions};
    }
    *function = *line = (struct amount){0};
    array_each(each, &functions)
        *function = excess_of(*each) > excess_of(*function) ? *each : *function;
    array_each(each, &lines)
        if (each->function == function->function && excess_of(*each) > excess_of(*line))
            *line = *each;
    intern_fini(&function_keys);
    intern_fini(&line_keys);
    array_fini(&functions);
    array_fini(&lines);
}

static void go_down(struct descent *descent, uint32_t stack)
{
    size_t kept = 0;
    array_each(path, &descent->paths)
        if (path->next < path->end && descent->stacks.items[path->next++] == stack)
            descent->paths.items[kept++] = *path;
    descent->paths.count = kept;
}

static size_t index_of_most(const double *amounts, size_t count)
{
    size_t most = 0;
    for (size_t i = 1; i < count; i++)
        most = amounts[i] > amounts[most] ? i : most;
    return most;
}

static void characterize(const struct descent *descent, struct culprit *culprit)
{
    double by_state[STATE_COUNT] = {0}, by_phase[PHASE_COUNT] = {0}, by_collecting[2] = {0};
    array_each(path, &descent->paths) {
        struct code_site site = code_sites_of_stack(&descent->profile->sites, path->part->stack);
        by_state[path->part->state] += path->part->seconds;
        by_phase[site.phase] += path->part->seconds;
        by_collecting[site.is_collecting] += path->part->seconds;
    }
    culprit->state = index_of_most(by_state, STATE_COUNT);
    culprit->phase = index_of_most(by_phase, PHASE_COUNT);
    culprit->is_collecting = index_of_most(by_collecting, 2);
}

// One that a user would know: no helper, and no decorator's wrapper.
static bool is_public(const struct profile *profile, struct frame frame)
{
    const char *name = dictionary_string(&profile->dictionary, frame.function),
               *dot = strrchr(name, '.');
    return !strchr(name, '<') && !strchr("_[", dot ? dot[1] : *name);
}

struct culprit culprit_find(struct profile *profile, const step_parts *difference)
{
    struct culprit culprit = {.total_seconds = step_parts_sum(difference, false)};
    struct descent descent = {.profile = profile};
    uint32_t owner = 0; // the job's last function that has nearly all of it
    array_each(part, difference)
        if (!part->is_waiting)
            add_path(&descent, part);
    for (struct amount function, line;;) {
        choose_next(&descent, &function, &line);
        if (!line.stack || excess_of(function) < MIN_SHARE_OF_A_FUNCTION * culprit.total_seconds)
            break;
        struct stack_class class = stack_classes_find(&profile->sites.classes, line.stack);
        // An evaluation is named after the function that runs the model, not after its layers.
        if (culprit.entry && class.phase == PHASE_FORWARD)
            break;
        bool is_seldom_run = is_seldom(&descent, function);
        bool has_much = excess_of(line) >= MIN_SHARE_OF_A_LINE * culprit.total_seconds;
        if (!has_much && !is_seldom_run)
            break;
        uint32_t frame = dictionary_stack(&profile->dictionary, line.stack).frame;
        go_down(&descent, line.stack);
        if (!culprit.entry && is_seldom(&descent, line))
            culprit.entry = frame + 1;
        if (class.origin > ORIGIN_PLUMBING)
            culprit.deepest = frame + 1;
        if (class.own == line.stack) {
            culprit.site = code_sites_of_stack(&profile->sites, line.stack);
            culprit.seconds = excess_of(is_seldom_run ? function : line);
            culprit.library = 0;
            if (excess_of(function) >= MIN_SHARE_OF_AN_OWNER * culprit.total_seconds)
                owner = culprit.site.function;
            characterize(&descent, &culprit);
        } else if (!culprit.library && is_seldom_run && class.origin == ORIGIN_PACKAGE &&
                   is_public(profile, leaf_of(profile, line.stack))) {
            culprit.library = frame + 1;
        }
    }
    if (culprit.seconds < MIN_SHARE_OF_A_FUNCTION * culprit.total_seconds)
        culprit.seconds = 0;
    culprit.entry = culprit.entry ? culprit.entry : culprit.site.frame + 1;
    // One hook may call several things in turn, such as an evaluation and a checkpoint.
    culprit.key = hash_mix(hash_mix(culprit.entry, owner), culprit.phase == PHASE_CHECKPOINT);
    array_fini(&descent.paths);
    array_fini(&descent.stacks);
    return culprit;
}

void culprit_describe_place(const struct profile *profile, const struct culprit *culprit,
                            struct buffer *text)
{
    const struct dictionary *dictionary = &profile->dictionary;
    struct frame own = dictionary_frame(dictionary, culprit->site.frame);
    buffer_format(text, "%.200s ", dictionary_string(dictionary, own.function));
    buffer_format(text, "(%.200s:%u)", path_shorten(dictionary_string(dictionary, own.file)),
                  own.line);
    if (culprit->library && culprit->phase != PHASE_DATA && culprit->phase != PHASE_COMPILE)
        buffer_format(text, " under %.200s",
                      dictionary_string(
                          dictionary, dictionary_frame(dictionary, culprit->library - 1).function));
}

const char *culprit_activity(const struct culprit *culprit)
{
    static const char *const by_phase[PHASE_COUNT] = {[PHASE_FORWARD] = "running the model",
                                                      [PHASE_CHECKPOINT] = "writing a checkpoint",
                                                      [PHASE_COMPILE] = "compiling"};
    static const char *const by_state[STATE_COUNT] = {[STATE_GIL_WAIT] = "waiting for the GIL",
                                                      [STATE_BLOCKED] = "blocked",
                                                      [STATE_SLEEP] = "asleep",
                                                      [STATE_LOCK] = "waiting for a lock",
                                                      [STATE_IO] = "waiting for I/O"};
    return culprit->is_collecting ? "collecting garbage"
           : culprit->phase == PHASE_DATA
               ? (state_is_running(culprit->state) ? "loading data" : "waiting for data")
           : by_phase[culprit->phase] &&
                   (culprit->phase != PHASE_FORWARD || state_is_running(culprit->state))
               ? by_phase[culprit->phase]
           : by_state[culprit->state] ? by_state[culprit->state]
                                      : "computing";
}
