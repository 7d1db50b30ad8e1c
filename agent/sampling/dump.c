#include "sampling/dump.h"

#include "cpython/suspended.h"
#include "sampling/target.h"
#include "sampling/thread.h"
#include "wire/message.h"

#define ALLOWANCE_NS SECOND // for each process
#define TRIES 3
#define MAX_SIZE (8 * MIB)

struct dumper {
    Wire__Dump *dump;
    struct arena *arena;
    struct recorder recorder;
    struct stack_reader reader;
    struct native_scratch scratch;
    ARRAY(struct target *) targets;
    uint32_t next_suspended_tid;
};

static bool keep_batch(void *context, Wire__Delivery *delivery, bool starts_segment)
{
    (void)starts_segment;
    struct dumper *dumper = context;
    size_t size = delivery->batch.len;
    dumper->dump->batch = (ProtobufCBinaryData){
        size, memcpy(arena_allocate(dumper->arena, size, 1), delivery->batch.data, size)};
    return true;
}

static bool is_full(const struct dumper *dumper)
{
    const struct encoder *encoder = &dumper->recorder.encoder;
    return encoder->size + dictionary_size(&encoder->dictionary) > MAX_SIZE;
}

static void add_suspended(void *context, const char *name, const raw_frames *frames)
{
    struct dumper *dumper = context;
    struct recorder *recorder = &dumper->recorder;
    struct dictionary *dictionary = &recorder->encoder.dictionary;
    struct thread_context *owner = target_context(*array_last(&dumper->targets));
    if (is_full(dumper))
        return;
    recorder->pending.count = 0;
    array_each(frame, frames)
        array_push(&recorder->pending,
                   (struct pending_frame){frame->code, .line = frame_line(frame)});
    recorded_frames recorded = {0};
    struct sample sample = {recorder_add_stack(recorder, &recorded, &owner->files),
                            recorder_add_name(recorder, name), .state = STATE_BLOCKED};
    struct thread_row row = {owner->process_row, .tid = dumper->next_suspended_tid++};
    encoder_set(&recorder->encoder, dictionary_add_thread(dictionary, row), sample);
    array_fini(&recorded);
}

// Null if it can be read no more. Only its stacks show that a Ray worker has become an actor.
static struct target *look_at(struct dumper *dumper, struct discovery *discovery,
                              struct program *program)
{
    for (int i = 1; i <= TRIES; i++) {
        struct target *target =
            target_create(program, &dumper->recorder, &dumper->reader, &dumper->scratch);
        enum target_outcome outcome = target_sample(
            target, clock_monotonic_ns(), (struct allowance){ALLOWANCE_NS, .cpu_share = 1});
        bool has_changed = target_refresh_program(target);
        discovery->version += has_changed;
        if (outcome != TARGET_UNREADABLE &&
            (i == TRIES || (outcome == TARGET_SAMPLED && !has_changed)))
            return target;
        target_destroy(target);
    }
    return NULL;
}

static void add_problem(struct dumper *dumper, pid_t pid, const char *problem)
{
    struct error line;
    error_format(&line, "pid %d: %s", pid, problem);
    dumper->dump->problems[dumper->dump->n_problems++] = arena_text(dumper->arena, line.text);
}

static void add_program(struct dumper *dumper, struct discovery *discovery, struct program *program)
{
    struct target *target = program->location == PYTHON_FOUND && !is_full(dumper)
                                ? look_at(dumper, discovery, program)
                                : NULL;
    if (target) {
        struct thread_context *context = target_context(target);
        array_push(&dumper->targets, target);
        array_each(state, &context->threads.states)
            suspended_visit(&context->codes, state->address, add_suspended, dumper);
    }
    if (program->location == PYTHON_UNREADABLE)
        add_problem(dumper, program->pid, program->problem.text);
    else if (program->location == PYTHON_FOUND && is_full(dumper))
        add_problem(dumper, program->pid,
                    "the node's dump is full, at 8 MiB; on the node, use --pid");
}

Wire__Dump *dump_create(struct discovery *discovery, unsigned include,
                        const struct labels *user_labels, struct arena *arena)
{
    struct dumper dumper = {message_create(&wire__dump__descriptor, arena), arena,
                            .next_suspended_tid = FIRST_SUSPENDED_TID};
    struct encoder unused;
    dumper.dump->problems = ARENA_NEW(arena, char *, discovery->programs.count);
    recorder_init(&dumper.recorder, &system_clock, (struct batch_sink){&dumper, keep_batch});
    recorder_begin_segment(&dumper.recorder, clock_monotonic_ns(), MILLISECOND, &unused);
    encoder_fini(&unused);
    dumper.recorder.peer_search.discovery = discovery;
    dumper.recorder.user_labels = *user_labels;
    stack_reader_init(&dumper.reader);

    array_each(program, &discovery->programs) {
        Wire__Role role = (*program)->info.role;
        if (!role_is_infrastructure(role) || include & ROLE_BIT(role))
            add_program(&dumper, discovery, *program);
    }
    encoder_advance(&dumper.recorder.encoder, 1);
    recorder_flush(&dumper.recorder);

    array_each(target, &dumper.targets)
        target_destroy(*target);
    array_fini(&dumper.targets);
    stack_reader_fini(&dumper.reader);
    recorder_fini(&dumper.recorder);
    return dumper.dump;
}
