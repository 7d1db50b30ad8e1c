#include "discovery/selection.h"

#include "common/text.h"

static double merit(const struct program *program)
{
    return program->is_chosen ? program->load * 1.25 + 0.02 : program->load;
}

static int by_merit(const void *a, const void *b)
{
    const struct program *first = *(struct program *const *)a,
                         *second = *(struct program *const *)b;
    int order = COMPARE(merit(second), merit(first));
    return order ? order : COMPARE(first->pid, second->pid);
}

static bool is_singled_out(const struct program *program, const Wire__Plan *plan)
{
    for (size_t i = 0; i < plan->n_singled_out; i++)
        if (plan->singled_out[i]->pid == (uint32_t)program->pid &&
            plan->singled_out[i]->start_ticks == program->start_ticks)
            return true;
    return false;
}

static bool is_wanted(const struct program *program, const Wire__Plan *plan)
{
    Wire__Role role = program->info.role;
    bool is_native = (plan->native || role == WIRE__ROLE__ENGINE) &&
                     program->location == PYTHON_ABSENT && program->memory.pid;
    unsigned roles = ROLE_BIT(role);
    if (text_equal(program->info.title, "raylet"))
        roles |= ROLE_BIT(WIRE__ROLE__RAYLET);
    return (program->location == PYTHON_FOUND || is_native) &&
           (!role_is_infrastructure(role) || plan->include & roles) &&
           is_singled_out(program, plan) == !!plan->only_those;
}

bool selection_update(struct program **programs, size_t count, const Wire__Plan *plan)
{
    size_t limit = plan->max_targets, taken = 0;
    bool has_news = false;
    if (limit)
        array_sort_items(programs, count, sizeof(struct program *), by_merit);
    for (size_t i = 0; i < count; i++) {
        struct program *program = programs[i];
        bool was_denied = program->lock.state == TARGET_LOCK_DENIED;
        if (is_wanted(program, plan))
            target_lock_take(&program->lock, program->pid, plan->run);
        else
            target_lock_release(&program->lock);
        has_news |= was_denied != (program->lock.state == TARGET_LOCK_DENIED);
        program->is_chosen =
            program->lock.state == TARGET_LOCK_HELD &&
            (role_is_central(program->info.role) || program->info.role == WIRE__ROLE__ENGINE ||
             !limit || taken++ < limit);
    }
    return has_news;
}
