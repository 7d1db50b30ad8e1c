#include "model/dictionary.h"

#include "wire/message.h"

void dictionary_init(struct dictionary *dictionary)
{
    *dictionary = (struct dictionary){0};
    dictionary_add_string(dictionary, "");
    dictionary_add_stack(dictionary, (struct stack){EMPTY_STACK, UINT32_MAX});
}

void dictionary_fini(struct dictionary *dictionary)
{
    intern_fini(&dictionary->strings);
    intern_fini(&dictionary->frames);
    intern_fini(&dictionary->stacks);
    intern_fini(&dictionary->processes);
    intern_fini(&dictionary->threads);
}

size_t dictionary_size(const struct dictionary *dictionary)
{
    return intern_size(&dictionary->strings) + intern_size(&dictionary->frames) +
           intern_size(&dictionary->stacks) + intern_size(&dictionary->processes) +
           intern_size(&dictionary->threads);
}

uint32_t dictionary_add_string(struct dictionary *dictionary, const char *text)
{
    return intern_add_text(&dictionary->strings, text);
}

uint32_t dictionary_add_frame(struct dictionary *dictionary, struct frame frame)
{
    return intern_add(&dictionary->frames, &frame, sizeof frame);
}

uint32_t dictionary_add_stack(struct dictionary *dictionary, struct stack stack)
{
    return intern_add(&dictionary->stacks, &stack, sizeof stack);
}

uint32_t dictionary_add_process(struct dictionary *dictionary, struct process_row process)
{
    return intern_add(&dictionary->processes, &process, sizeof process);
}

uint32_t dictionary_add_thread(struct dictionary *dictionary, struct thread_row thread)
{
    return intern_add(&dictionary->threads, &thread, sizeof thread);
}

const char *dictionary_string(const struct dictionary *dictionary, uint32_t id)
{
    return intern_key(&dictionary->strings, id);
}

struct frame dictionary_frame(const struct dictionary *dictionary, uint32_t id)
{
    return *(const struct frame *)intern_key(&dictionary->frames, id);
}

struct stack dictionary_stack(const struct dictionary *dictionary, uint32_t id)
{
    return *(const struct stack *)intern_key(&dictionary->stacks, id);
}

struct process_row dictionary_process(const struct dictionary *dictionary, uint32_t id)
{
    return *(const struct process_row *)intern_key(&dictionary->processes, id);
}

struct thread_row dictionary_thread(const struct dictionary *dictionary, uint32_t id)
{
    return *(const struct thread_row *)intern_key(&dictionary->threads, id);
}

size_t dictionary_unwind(const struct dictionary *dictionary, uint32_t stack,
                         uint32_t frames[MAX_STACK_DEPTH])
{
    size_t depth = 0;
    for (uint32_t id = stack; id != EMPTY_STACK; id = dictionary_stack(dictionary, id).parent)
        depth++;
    for (size_t i = depth; i-- > 0; stack = dictionary_stack(dictionary, stack).parent)
        frames[i] = dictionary_stack(dictionary, stack).frame;
    return depth;
}

void dictionary_describe_frame(const struct dictionary *dictionary, uint32_t id,
                               struct buffer *text)
{
    struct frame frame = dictionary_frame(dictionary, id);
    buffer_append_text(text, dictionary_string(dictionary, frame.function));
    if (frame.file != EMPTY_STRING)
        buffer_format(text, frame.line == NATIVE_LINE ? " (%s)" : " (%s:%u)",
                      dictionary_string(dictionary, frame.file), frame.line);
}

uint32_t dictionary_copy_stack(struct dictionary *to, const struct dictionary *from, uint32_t stack)
{
    uint32_t frames[MAX_STACK_DEPTH], copy = EMPTY_STACK;
    size_t depth = dictionary_unwind(from, stack, frames);
    for (size_t i = 0; i < depth; i++) {
        struct frame frame = dictionary_frame(from, frames[i]);
        frame.function = dictionary_add_string(to, dictionary_string(from, frame.function));
        frame.file = dictionary_add_string(to, dictionary_string(from, frame.file));
        copy = dictionary_add_stack(to, (struct stack){copy, dictionary_add_frame(to, frame)});
    }
    return copy;
}

static void export_strings(const struct dictionary *dictionary, uint32_t *next, struct arena *arena,
                           Wire__Dictionary *message)
{
    size_t count = message->n_strings = intern_count(&dictionary->strings) - *next;
    message->strings = ARENA_NEW(arena, char *, count);
    for (size_t i = 0; i < count; i++)
        message->strings[i] = (char *)dictionary_string(dictionary, (*next)++);
}

static void export_frames(const struct dictionary *dictionary, uint32_t *next, struct arena *arena,
                          Wire__Dictionary *message)
{
    size_t count = intern_count(&dictionary->frames) - *next;
    message->n_frame_functions = message->n_frame_files = message->n_frame_lines = count;
    message->frame_functions = ARENA_NEW(arena, uint32_t, count);
    message->frame_files = ARENA_NEW(arena, uint32_t, count);
    message->frame_lines = ARENA_NEW(arena, uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        struct frame frame = dictionary_frame(dictionary, (*next)++);
        message->frame_functions[i] = frame.function;
        message->frame_files[i] = frame.file;
        message->frame_lines[i] = frame.line;
    }
}

static void export_stacks(const struct dictionary *dictionary, uint32_t *next, struct arena *arena,
                          Wire__Dictionary *message)
{
    size_t count = intern_count(&dictionary->stacks) - *next;
    message->n_stack_parents = message->n_stack_frames = count;
    message->stack_parents = ARENA_NEW(arena, uint32_t, count);
    message->stack_frames = ARENA_NEW(arena, uint32_t, count);
    for (size_t i = 0; i < count; i++, ++*next) {
        struct stack stack = dictionary_stack(dictionary, *next);
        message->stack_parents[i] = *next - stack.parent;
        message->stack_frames[i] = stack.frame;
    }
}

static void export_processes(const struct dictionary *dictionary, uint32_t *next,
                             struct arena *arena, Wire__Dictionary *message)
{
    size_t count = message->n_processes = intern_count(&dictionary->processes) - *next;
    message->processes = ARENA_NEW(arena, Wire__Dictionary__Process *, count);
    for (size_t i = 0; i < count; i++) {
        struct process_row row = dictionary_process(dictionary, (*next)++);
        Wire__Dictionary__Process *process = message->processes[i] =
            message_create(&wire__dictionary__process__descriptor, arena);
        process->pid_namespace = row.pid_namespace;
        process->pid = row.pid;
        process->start_ticks = row.start_ticks;
        process->role = row.role;
        process->title = row.title;
        process->python = row.python;
        process->labels = row.labels;
        process->command = row.command;
        process->node = row.node;
    }
}

static void export_threads(const struct dictionary *dictionary, uint32_t *next, struct arena *arena,
                           Wire__Dictionary *message)
{
    size_t count = message->n_threads = intern_count(&dictionary->threads) - *next;
    message->threads = ARENA_NEW(arena, Wire__Dictionary__Thread *, count);
    for (size_t i = 0; i < count; i++) {
        struct thread_row row = dictionary_thread(dictionary, (*next)++);
        Wire__Dictionary__Thread *thread = message->threads[i] =
            message_create(&wire__dictionary__thread__descriptor, arena);
        thread->process = row.process;
        thread->tid = row.tid;
        thread->name = row.name;
    }
}

Wire__Dictionary *dictionary_export(const struct dictionary *dictionary,
                                    struct dictionary_mark *mark, struct arena *arena)
{
    Wire__Dictionary *message = message_create(&wire__dictionary__descriptor, arena);
    export_strings(dictionary, &mark->strings, arena, message);
    export_frames(dictionary, &mark->frames, arena, message);
    export_stacks(dictionary, &mark->stacks, arena, message);
    export_processes(dictionary, &mark->processes, arena, message);
    export_threads(dictionary, &mark->threads, arena, message);
    return message;
}
