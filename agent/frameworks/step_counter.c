#include "frameworks/step_counter.h"

#include "cpython/object.h"

#define MAX_FRAMES_SEARCHED 8
#define MAX_FUTILE_STEPS 3
#define MIN_SEARCH_INTERVAL_NS (20 * MILLISECOND)
#define MAX_SEARCH_INTERVAL_NS MINUTE

// The likeliest to count on through epochs first.
static const char *const variable_names[] = {
    "global_step", "global_steps", "completed_steps", "train_step", "iter_num",
    "iteration",   "step",         "step_idx",        "it",         "i"};
#define SURE_NAMES 8 // the rest may only confirm what an optimizer counts

static int64_t read_count(const struct python *python, remote_address address)
{
    struct object object;
    uint64_t value;
    bool is_negative;
    return object_open(python, address, &object) && object_has_type(&object, "int") &&
                   object_integer(python, &object, &value, &is_negative) && !is_negative &&
                   value <= INT32_MAX
               ? (int64_t)value
               : NO_STEP;
}

int64_t step_counter_read_variable(const struct step_counter *counter, const struct python *python,
                                   const raw_frames *frames)
{
    const struct step_variable *variable = &counter->variable;
    if (variable->code && variable->globals)
        return read_count(python, dict_find(python, variable->globals, variable->name));
    array_each(frame, frames)
        if (frame->code && frame->code->fingerprint == variable->code)
            return read_count(python, frame_read_local(python, frame, variable->local));
    return NO_STEP;
}

// In the job's own frames that are outside any phase: a model has loops too.
static void find_variable(struct step_counter *counter, const struct python *python,
                          const raw_frames *frames, size_t names)
{
    for (const char *const *name = variable_names; name < variable_names + names; name++) {
        for (size_t i = frames->count, left = MAX_FRAMES_SEARCHED; left && i-- > 0;) {
            const struct raw_frame *frame = &frames->items[i];
            if (frame->code && frame->code->kind.phase > PHASE_OPTIMIZER)
                break;
            if (!frame->code || !frame->code->kind.is_own)
                continue;
            left--;
            counter->variable = (struct step_variable){frame->code->fingerprint, .name = *name};
            if (frame->code->is_function)
                counter->variable.local = frame_find_local(python, frame, *name);
            else
                counter->variable.globals =
                    python_field(python, frame->address, python->layout.frame_globals);
            if (step_counter_read_variable(counter, python, frames) != NO_STEP)
                return;
        }
    }
    counter->variable.code = 0;
}

static void use(struct step_counter *counter, enum step_source source)
{
    counter->source = source;
    counter->generation++;
    counter->futile_steps = 0;
    counter->search_interval_ns = counter->next_search_ns = 0;
}

static remote_address read_field(struct task_finder *finder, struct rule_match match,
                                 const struct name_template *field)
{
    return fields_object(&(struct field_source){finder->python, finder->info->globals,
                                                .frame = match.frame, .cache = &finder->fields},
                         field);
}

static void try_optimizer(struct step_counter *counter, const struct python *python,
                          remote_address object, unsigned attempt)
{
    struct torch_optimizer optimizer;
    if (object && torch_optimizer_open(&optimizer, python, object, attempt)) {
        counter->optimizer = optimizer;
        use(counter, STEPS_BY_OPTIMIZER);
    }
}

// An optimizer that is seen to step while the count stands still is another one, or has a frozen
// parameter. Its phase is no proof of a step, so this happens now and then to no harm.
static void heed_optimizer(struct step_counter *counter, struct task_finder *finder,
                           struct rule_match match)
{
    bool is_counting = counter->source == STEPS_BY_OPTIMIZER;
    counter->futile_steps += is_counting && !counter->was_in_optimizer;
    if (!is_counting || counter->futile_steps > MAX_FUTILE_STEPS)
        try_optimizer(counter, finder->python, read_field(finder, match, &match.rule->optimizer),
                      is_counting ? counter->optimizer.attempt + 1 : 0);
}

static void search(struct step_counter *counter, struct task_finder *finder,
                   const raw_frames *frames)
{
    int64_t now_ns = finder->codes->now_ns;
    if (now_ns < counter->next_search_ns ||
        (counter->source == STEPS_BY_OPTIMIZER && counter->variable.code))
        return;
    if (counter->source < STEPS_BY_OPTIMIZER)
        try_optimizer(counter, finder->python, torch_optimizer_search(finder->python, frames), 0);
    if (counter->source == STEPS_BY_OPTIMIZER) {
        find_variable(counter, finder->python, frames, COUNT_OF(variable_names));
    } else if (!counter->source && counter->has_trained) {
        find_variable(counter, finder->python, frames, SURE_NAMES);
        if (counter->variable.code)
            use(counter, STEPS_BY_VARIABLE);
    }
    counter->search_interval_ns =
        CLAMP(2 * counter->search_interval_ns, MIN_SEARCH_INTERVAL_NS, MAX_SEARCH_INTERVAL_NS);
    counter->next_search_ns = now_ns + counter->search_interval_ns;
}

static int64_t read_optimizer(struct step_counter *counter, const struct python *python)
{
    int64_t count;
    if (!torch_optimizer_count(&counter->optimizer, python, &count)) {
        // The generation stays until there is another source, so this last count is taken.
        counter->source = STEPS_UNKNOWN;
        counter->has_trained = false;
        counter->variable.code = 0;
    }
    counter->futile_steps = count == counter->count ? counter->futile_steps : 0;
    return counter->count = count;
}

int64_t step_counter_read(struct step_counter *counter, struct task_finder *finder,
                          const raw_frames *frames, enum phase phase)
{
    bool is_in_optimizer = false;
    array_each(match, &finder->matches) {
        int64_t count =
            match->rule->step.count
                ? read_count(finder->python, read_field(finder, *match, &match->rule->step))
                : NO_STEP;
        if (count != NO_STEP && counter->source != STEPS_BY_RULE)
            use(counter, STEPS_BY_RULE);
        if (count != NO_STEP)
            return count;
        if (match->rule->optimizer.count && !is_in_optimizer) {
            is_in_optimizer = true;
            heed_optimizer(counter, finder, *match);
        }
    }
    counter->was_in_optimizer = is_in_optimizer;
    if (!counter->has_trained && (phase == PHASE_BACKWARD || phase == PHASE_COMPILE)) {
        counter->has_trained = true;
        counter->next_search_ns = 0;
    }
    if (phase != PHASE_OTHER && counter->source != STEPS_BY_RULE)
        search(counter, finder, frames);
    return counter->source == STEPS_BY_VARIABLE
               ? step_counter_read_variable(counter, finder->python, frames)
           : counter->source == STEPS_BY_OPTIMIZER ? read_optimizer(counter, finder->python)
                                                   : NO_STEP;
}

bool step_counter_is_hinted(const struct task_finder *finder)
{
    array_each(match, &finder->matches)
        if (match->rule->step.count || match->rule->optimizer.count)
            return true;
    return false;
}
