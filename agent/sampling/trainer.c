#include "sampling/trainer.h"

#include <inttypes.h>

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
                                .count = NO_STEP};
    return trainer;
}

static void end_compilation(struct trainer *trainer, int64_t now_ns)
{
    struct recorder *recorder = trainer->recorder;
    if (!trainer->compilation.run)
        return;
    trainer->compilation.run = 0;
    uint32_t name = recorder_add_name(recorder, buffer_text(&trainer->compilation.name));
    encoder_add_event(&recorder->encoder,
                      &(struct event){*trainer->process_row, trainer->tid,
                                      WIRE__EVENT_KIND__COMPILATION,
                                      dictionary_string(&recorder->encoder.dictionary, name),
                                      buffer_text(&trainer->compilation.details),
                                      trainer->compilation.start_ns, now_ns, 0});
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
                                      .locals = &finder->locals};
        uint64_t run = fields_fingerprint(&source, &match->rule->run);
        if (run && run != trainer->compilation.run) {
            end_compilation(trainer, now_ns);
            begin_compilation(trainer, &source, match->rule);
            trainer->compilation.run = run;
            trainer->compilation.start_ns = now_ns;
        }
        return;
    }
    end_compilation(trainer, now_ns);
}

static void tell_clock(struct trainer *trainer, struct step_reading reading)
{
    reading.count = trainer->count;
    reading.period_ns = trainer->recorder->encoder.period_ns;
    if (reading.count != NO_STEP)
        step_clock_read(&trainer->clock, reading);
    trainer->count = NO_STEP;
}

static void follow_steps(struct trainer *trainer, struct task_finder *finder,
                         const raw_frames *frames, enum phase phase)
{
    struct step_counter *counter = &trainer->counter;
    struct step_clock *clock = &trainer->clock;
    int64_t now_ns = finder->codes->now_ns,
            count = step_counter_read(counter, finder, frames, phase);
    if (counter->generation != trainer->generation) {
        tell_clock(trainer,
                   (struct step_reading){MAX(trainer->tail.left_known_ns, clock->changed_ns),
                                         .variable = NO_STEP, .is_exact = clock->is_exact});
        step_clock_restart(clock);
        trainer->tail = (struct loop_tail){0};
    }
    trainer->generation = counter->generation;
    trainer->count = count == NO_STEP ? trainer->count : count;

    struct step_reading reading = {now_ns, .variable = NO_STEP, .is_exact = true,
                                   .is_training = phase != PHASE_OTHER &&
                                                  phase != PHASE_COLLECTIVE &&
                                                  phase != PHASE_CHECKPOINT};
    if (counter->source == STEPS_BY_OPTIMIZER || !counter->source) {
        reading.now_ns = loop_tail_look(&trainer->tail, frames, phase, now_ns);
        reading.is_exact = counter->optimizer.counts_exactly;
        reading.is_training |= reading.is_exact && trainer->count > 0;
        reading.first_number = counter->optimizer.steps_before;
        if (step_clock_wants_variable(clock) && (phase == PHASE_FORWARD || phase == PHASE_BACKWARD))
            reading.variable = step_counter_read_variable(counter, finder->python, frames);
    } else {
        reading.is_training |= clock->held_count && count == clock->held->count + 1;
    }
    if (reading.now_ns)
        tell_clock(trainer, reading);
    clock->read_ns = now_ns;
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
    finder->matches.count = 0;
    trainer_look(trainer, finder, &(raw_frames){0}, PHASE_OTHER);
    step_clock_restart(&trainer->clock);
    buffer_fini(&trainer->compilation.name);
    buffer_fini(&trainer->compilation.details);
    free(trainer);
}
