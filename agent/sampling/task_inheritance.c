#include "sampling/task_inheritance.h"

#include "common/text.h"

void task_inheritance_fini(struct task_inheritance *inheritance)
{
    free(inheritance->sole.name);
}

static void find_sole_task(struct task_inheritance *inheritance,
                           const struct thread_context *context, const thread_list *threads)
{
    const struct thread *owner = NULL;
    size_t owners = 0;
    array_each(thread, threads) {
        if ((*thread)->execution && !(*thread)->has_default_task) {
            owner = *thread;
            owners++;
        }
    }
    inheritance->sole.execution = owners == 1 ? owner->execution : 0;
    if (owners != 1)
        return;
    inheritance->sole.task_source = owner->sample.task_source | TASK_SOURCE_HELPER;
    inheritance->is_on_main_thread = owner->kernel.tid == owner->kernel.pid;
    text_replace(&inheritance->sole.name,
                 dictionary_string(&context->recorder->encoder.dictionary, owner->sample.task));
}

void task_inheritance_update(struct task_inheritance *inheritance, struct thread_context *context,
                             const thread_list *threads, const struct shared_task *parents)
{
    const struct process_info *info = context->tasks.info;
    if (context->have_tasks_changed)
        find_sole_task(inheritance, context, threads);
    context->have_tasks_changed = false;

    // A Dask worker's other threads are the framework's. Ray's are native, and so out of sight.
    struct shared_task wanted = {0}, *shared = &context->shared_task;
    if (inheritance->sole.execution &&
        inheritance->sole.task_source == (TASK_SOURCE_RAY | TASK_SOURCE_HELPER) &&
        inheritance->is_on_main_thread)
        wanted = inheritance->sole;
    else if (role_is_plain(info->role) && !info->has_own_task && parents && parents->execution)
        wanted = *parents;
    else if (role_is_plain(info->role) && *info->task)
        wanted =
            (struct shared_task){(char *)info->task, TASK_SOURCE_PROCESS | TASK_SOURCE_HELPER, 1};
    if (wanted.execution == shared->execution)
        return;
    shared->execution = wanted.execution;
    shared->task_source = wanted.task_source;
    text_replace(&shared->name, wanted.execution ? wanted.name : "");
    array_each(thread, threads)
        thread_leave_shared_task(*thread, context);
}

const struct shared_task *task_inheritance_offer(const struct task_inheritance *inheritance,
                                                 const struct thread_context *context)
{
    return inheritance->sole.execution ? &inheritance->sole : &context->shared_task;
}
