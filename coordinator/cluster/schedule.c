#include "cluster/schedule.h"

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

void schedule_update(struct schedule *schedule, struct candidate **candidates, size_t count,
                     int64_t now_ns)
{
    int64_t present[KIND_COUNT] = {0}, places[KIND_COUNT];
    for (size_t i = 0; i < count; i++)
        present[candidates[i]->kind] += wants_place(candidates[i]);
    count_places(schedule, present, now_ns, places);

    int64_t total = schedule->nodes < 0 ? INT64_MAX : schedule->nodes;
    for (int incumbents = 1; incumbents >= 0; incumbents--) {
        for (size_t i = 0; i < count; i++) {
            struct candidate *candidate = candidates[i];
            if (!wants_place(candidate)) {
                candidate->is_sampled = candidate->is_present;
            } else if (candidate->is_sampled == incumbents) {
                candidate->is_sampled = total > 0 && places[candidate->kind] > 0;
                total -= candidate->is_sampled;
                places[candidate->kind] -= candidate->is_sampled;
            }
        }
    }
}
