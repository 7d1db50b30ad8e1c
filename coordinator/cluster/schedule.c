#include "cluster/schedule.h"

#include "common/array.h"

static bool wants_place(const struct candidate *candidate)
{
    return candidate->is_present && !candidate->is_head;
}

// How many empty places of a kind the other kind may use.
static int64_t lend(const struct schedule *schedule, struct vacancy *vacancy, int64_t empty,
                    int64_t now_ns)
{
    empty = MAX(empty, 0);
    if (empty > vacancy->places)
        vacancy->since_ns = now_ns;
    vacancy->places = empty;
    vacancy->lent =
        now_ns - vacancy->since_ns >= schedule->lend_after_ns ? empty : MIN(vacancy->lent, empty);
    return vacancy->lent;
}

static void count_places(struct schedule *schedule, const int64_t present[KIND_COUNT],
                         int64_t now_ns, int64_t places[KIND_COUNT])
{
    places[KIND_CPU] = INT64_MAX;
    places[KIND_GPU] = schedule->gpu_nodes < 0 ? INT64_MAX : schedule->gpu_nodes;
    if (schedule->nodes < 0 || schedule->gpu_nodes < 0)
        return;
    int64_t cpu = schedule->nodes - schedule->gpu_nodes, gpu = schedule->gpu_nodes;
    struct vacancy *vacancies = schedule->vacancies;
    places[KIND_CPU] = cpu + lend(schedule, &vacancies[KIND_GPU], gpu - present[KIND_GPU], now_ns);
    places[KIND_GPU] = gpu + lend(schedule, &vacancies[KIND_CPU], cpu - present[KIND_CPU], now_ns);
}

static int by_turn(const void *a, const void *b)
{
    const struct candidate *first = *(struct candidate *const *)a,
                           *second = *(struct candidate *const *)b;
    int order = COMPARE(first->turn_ns, second->turn_ns);
    return order ? order : COMPARE(first->id, second->id);
}

static void sort_by_turn(struct candidate **candidates, size_t count)
{
    size_t sorted = 1;
    while (sorted < count && by_turn(&candidates[sorted - 1], &candidates[sorted]) <= 0)
        sorted++;
    if (sorted < count)
        array_sort_items(candidates, count, sizeof(struct candidate *), by_turn);
}

static bool take_place(const struct candidate *candidate, int64_t *total,
                       int64_t places[KIND_COUNT])
{
    bool has_room = *total > 0 && places[candidate->kind] > 0;
    *total -= has_room;
    places[candidate->kind] -= has_room;
    return has_room;
}

void schedule_update(struct schedule *schedule, struct candidate **candidates, size_t count,
                     int64_t now_ns)
{
    int64_t present[KIND_COUNT] = {0}, places[KIND_COUNT];
    for (size_t i = 0; i < count; i++)
        present[candidates[i]->kind] += wants_place(candidates[i]);
    count_places(schedule, present, now_ns, places);
    sort_by_turn(candidates, count);

    int64_t total = schedule->nodes < 0 ? INT64_MAX : schedule->nodes;
    for (size_t i = 0; i < count; i++) {
        struct candidate *each = candidates[i];
        bool has_turn = !schedule->rotate_ns || now_ns - each->turn_ns < schedule->rotate_ns;
        each->is_sampled = wants_place(each)
                               ? each->is_sampled && has_turn && take_place(each, &total, places)
                               : each->is_present;
    }
    for (size_t i = 0; i < count; i++) {
        struct candidate *each = candidates[i];
        if (!wants_place(each) || each->is_sampled || !take_place(each, &total, places))
            continue;
        each->is_sampled = true;
        // No two turns begin together, so the order of this round is that of the next.
        each->turn_ns = schedule->last_turn_ns = MAX(now_ns, schedule->last_turn_ns + 1);
    }
}
