#include "sampling/selection.h"

static double claim(const struct program *program)
{
    return program->is_chosen ? program->load * 1.25 + 0.02 : program->load;
}

static int by_claim(const void *a, const void *b)
{
    const struct program *first = *(struct program *const *)a,
                         *second = *(struct program *const *)b;
    int order = COMPARE(claim(second), claim(first));
    return order ? order : COMPARE(first->pid, second->pid);
}

void selection_update(struct program **programs, size_t count, uint32_t include, size_t limit)
{
    if (limit)
        array_sort_items(programs, count, sizeof(struct program *), by_claim);
    size_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        Wire__Role role = programs[i]->purpose.role;
        bool is_wanted = programs[i]->location == PYTHON_FOUND &&
                         (!role_is_infrastructure(role) || include >> role & 1);
        programs[i]->is_chosen = is_wanted && (role_is_central(role) || !limit || taken++ < limit);
    }
}
