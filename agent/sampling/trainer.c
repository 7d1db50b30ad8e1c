#include "sampling/trainer.h"

#include <inttypes.h>

#define MAX_CHANGES_IN_A_STEP 2 // of a weight, that ticks can tell apart
#define MAX_TAIL_NS (10 * SECOND)

static void record_steps(void *context, int64_t number, int64_t count, int64_t start_ns,
                         int64_t end_ns)
{
    const struct trainer *trainer = context;
    char name[64];
    if (count > 1)
        snprintf(name, sizeof name, "steps %" PRId64 "-%" PRId64, number, number + count - 1);
    else
        snprintf(name, sizeof name, "step %" PRId64, number);
    encoder_add_event(&trainer->recorder->encoder,
                      &(struct event){*trainer->process_row, trainer->tid, WIRE__EVENT_KIND__STEP,
                                      name, "", start_ns, end_ns, 0});
}

struct trainer *trainer_create(struct recorder *recorder, const uint32_t *process_row, pid_t tid)
{
    struct trainer *trainer = NEW(struct trainer);
    *trainer = (struct trainer){recorder, process_row, tid, .clock.sink = {trainer, record_steps},
                                .unsent.count = NO_STEP};
    return trainer;
}

static void end_compilation(struct trainer *trainer, int64_t now_ns)
{
    struct recorder *recorder = trainer->recorder;
    if (!trainer->compilation.run)
        return;
    trainer->compilation.run = 0;
    uint32_t name = recorder_add_name(recorder, buffer_text(&trainer->compilation.name));
    encoder_add_event(
        &recorder->encoder,
        &(struct event){*trainer->process_row, trainer->tid, WIRE__EVENT_KIND__COMPILATION,
                        dictionary_string(&recorder->encoder.dictionary, name),
                        buffer_text(&trainer->compilation.details), trainer->compilation.start_ns,
                        trainer->compilation.end_ns ? trainer->compilation.end_ns : now_ns, 0});
}

static void begin_compilation(struct trainer *trainer, const struct field_source *source,
                              const struct job_rule *rule)
{
    struct buffer *name = &trainer->compilation.name, *details = &trainer->compilation.details;
    buffer_truncate(name, 0);
    if (!fields_render(source, &rule->compiled, TEXT_OF_A_LABEL, name))
        buffer_append_text(name, "a function");
    buffer_truncate(details, 0);
    buffer_append_text(details, "function=");
    if (fields_render(source, &rule->id, TEXT_OF_A_LABEL, details))
        buffer_format(details, "%c", LABEL_SEPARATOR);
    else
        buffer_truncate(details, 0);
}

// The outermost counts: compiling one function traces those that it calls.
static void follow_compilation(struct trainer *trainer, struct task_finder *finder)
{
    int64_t now_ns = finder->codes->now_ns;
    array_each(match, &finder->matches) {
        if (!match->rule->compiled.count)
            continue;
        struct field_source source = {finder->python, finder->info->globals, .frame = match->frame,
                                      .cache = &finder->fields};
        uint64_t run = fields_fingerprint(&source, &match->rule->run);
        if (!run)
            continue;
        if (run != trainer->compilation.run) {
            end_compilation(trainer, now_ns);
            begin_compilation(trainer, &source, match->rule);
            trainer->compilation.run = run;
            trainer->compilation.start_ns = now_ns;
        }
        trainer->compilation.end_ns = 0;
        return;
    }
    // A compiler's stack is deep and busy, and one read of it may go wrong.
    if (trainer->compilation.end_ns)
        end_compilation(trainer, now_ns);
    else
        trainer->compilation.end_ns = now_ns;
}

static void tell_clock(struct trainer *trainer, int64_t end_ns)
{
    trainer->unsent.now_ns = end_ns ? end_ns : trainer->unsent.now_ns;
    if (trainer->unsent.count != NO_STEP)
        step_clock_read(&trainer->clock, trainer->unsent);
    trainer->unsent.count = NO_STEP;
}

// A step ends when the thread has left its optimizer and the rest of its loop. Until then, the
// count proves only that the step before has ended.
static void follow_optimizer(struct trainer *trainer, const struct task_finder *finder,
                             const raw_frames *frames, enum phase phase,
                             struct step_reading reading)
{
    const struct torch_optimizer *optimizer = &trainer->counter.optimizer;
    int64_t end_ns = loop_tail_look(&trainer->tail, frames, phase, reading.now_ns);
    bool is_in_tail = !end_ns || phase == PHASE_OPTIMIZER;
    reading.is_exact = optimizer->counts_exactly;
    reading.usual_stride = optimizer->usual_stride;
    reading.is_training |= reading.is_exact && reading.count > 0;
    reading.first_number = optimizer->steps_before;
    if (step_clock_wants_variable(&trainer->clock) &&
        (phase == PHASE_FORWARD || phase == PHASE_BACKWARD))
        reading.variable = step_counter_read_variable(&trainer->counter, finder->python, frames);

    bool has_changed = reading.count != NO_STEP && reading.count != trainer->last_count;
    trainer->changes = is_in_tail ? trainer->changes + has_changed : 0;
    int64_t stride = reading.is_exact ? 1 : trainer->clock.stride; // 0 until it is known
    if (has_changed && is_in_tail && stride && reading.count - stride >= trainer->last_count) {
        trainer->unsent = reading;
        trainer->unsent.count -= stride;
        tell_clock(trainer, 0);
    } else if (has_changed && trainer->changes > MAX_CHANGES_IN_A_STEP) {
        tell_clock(trainer, 0);
    }
    if (has_changed || (reading.count != NO_STEP && !is_in_tail))
        trainer->unsent = reading;
    if (!is_in_tail)
        tell_clock(trainer, end_ns);
}

static void begin_counting(struct trainer *trainer, struct step_reading reading)
{
    tell_clock(trainer, trainer->tail.left_known_ns);
    step_clock_restart(&trainer->clock);
    trainer->generation = trainer->counter.generation;
    trainer->tail = (struct loop_tail){0};
    trainer->changes = trainer->last_count = 0;
    if (trainer->counter.source == STEPS_BY_OPTIMIZER) {
        reading.count = 0;
        step_clock_read(&trainer->clock, reading);
    }
}

static void follow_steps(struct trainer *trainer, struct task_finder *finder,
                         const raw_frames *frames, enum phase phase)
{
    struct step_counter *counter = &trainer->counter;
    struct step_clock *clock = &trainer->clock;
    struct step_reading reading = {finder->codes->now_ns,
                                   trainer->recorder->encoder.period_ns,
                                   step_counter_read(counter, finder, frames, phase),
                                   NO_STEP,
                                   .is_exact = true,
                                   .is_training = phase != PHASE_OTHER &&
                                                  phase != PHASE_COLLECTIVE &&
                                                  phase != PHASE_CHECKPOINT};
    if (!clock->earliest_ns)
        clock->earliest_ns = reading.now_ns - 2 * reading.period_ns;
    if (counter->generation != trainer->generation)
        begin_counting(trainer, reading);
    if (counter->source == STEPS_BY_OPTIMIZER || !counter->source) {
        follow_optimizer(trainer, finder, frames, phase, reading);
    } else if (reading.count != NO_STEP) {
        reading.is_training |= clock->held_count && reading.count == clock->held->count + 1;
        step_clock_read(clock, reading);
    }
    trainer->last_count = reading.count == NO_STEP ? trainer->last_count : reading.count;
    clock->read_ns = reading.now_ns;
}

void trainer_look(struct trainer *trainer, struct task_finder *finder, const raw_frames *frames,
                  enum phase phase)
{
    follow_compilation(trainer, finder);
    follow_steps(trainer, finder, frames, phase);
}

void trainer_destroy(struct trainer *trainer, struct task_finder *finder)
{
    if (!trainer)
        return;
    // One that hangs in a step's tail looks like one that is past its loop, and has not ended it.
    if (trainer->changes && finder->codes->now_ns - trainer->unsent.now_ns > MAX_TAIL_NS) {
        trainer->unsent.count = NO_STEP;
        trainer->counter.source = STEPS_UNKNOWN;
    }
    finder->matches.count = 0;
    trainer_look(trainer, finder, &(raw_frames){0}, PHASE_OTHER);
    end_compilation(trainer, finder->codes->now_ns);
    step_clock_restart(&trainer->clock);
    buffer_fini(&trainer->compilation.name);
    buffer_fini(&trainer->compilation.details);
    free(trainer);
}
