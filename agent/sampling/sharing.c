#include "sampling/sharing.h"

#include "common/text.h"

void sharing_fini(struct sharing *sharing)
{
    free(sharing->sole.name);
}

static void find_sole_task(struct sharing *sharing, const struct thread_context *context,
                           const thread_list *threads)
{
    const struct thread *owner = NULL;
    size_t owners = 0;
    array_each(thread, threads) {
        if ((*thread)->execution) {
            owner = *thread;
            owners++;
        }
    }
    sharing->sole.execution = owners == 1 ? owner->execution : 0;
    if (owners != 1)
        return;
    sharing->sole.bond = owner->sample.bond | BOND_HELPER;
    sharing->is_on_main_thread = owner->task.tid == owner->task.pid;
    text_replace(&sharing->sole.name,
                 dictionary_string(&context->recorder->encoder.dictionary, owner->sample.task));
}

void sharing_update(struct sharing *sharing, struct thread_context *context,
                    const thread_list *threads, const struct shared_task *parents)
{
    const struct purpose *purpose = context->tasks.purpose;
    if (context->have_tasks_changed)
        find_sole_task(sharing, context, threads);
    context->have_tasks_changed = false;

    // A Dask worker's other threads are the framework's. Ray's are native, and so out of sight.
    struct shared_task wanted = {0}, *shared = &context->shared_task;
    if (sharing->sole.execution && sharing->sole.bond == (BOND_RAY | BOND_HELPER) &&
        sharing->is_on_main_thread)
        wanted = sharing->sole;
    else if (purpose->role == WIRE__ROLE__PYTHON && !purpose->has_own_task && parents &&
             parents->execution)
        wanted = *parents;
    else if (purpose->role == WIRE__ROLE__PYTHON && *purpose->task)
        wanted = (struct shared_task){(char *)purpose->task, BOND_METAFLOW | BOND_HELPER, 1};
    if (wanted.execution == shared->execution)
        return;
    shared->execution = wanted.execution;
    shared->bond = wanted.bond;
    text_replace(&shared->name, wanted.execution ? wanted.name : "");
    array_each(thread, threads)
        thread_leave_shared_task(*thread, context);
}

const struct shared_task *sharing_offer(const struct sharing *sharing,
                                        const struct thread_context *context)
{
    return sharing->sole.execution ? &sharing->sole : &context->shared_task;
}
