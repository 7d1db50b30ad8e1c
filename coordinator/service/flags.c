#include "service/flags.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

struct run_settings run_settings_default(void)
{
    return (struct run_settings){SECOND / 100, UNLIMITED, UNLIMITED, UNLIMITED, .cpu_budget = 0.05};
}

bool run_flags_apply(const struct run_flags *flags, struct run_settings *settings,
                     struct error *error)
{
    if (flags->rate > 0) {
        settings->period_ns = llround((double)SECOND / flags->rate);
        settings->cpu_budget = 0;
    }
    if (flags->cpu_budget >= 0)
        settings->cpu_budget = flags->cpu_budget / 100;
    if (flags->nodes != NOT_GIVEN)
        settings->nodes = flags->nodes;
    if (flags->gpu_nodes != NOT_GIVEN)
        settings->gpu_nodes = flags->gpu_nodes;
    if (flags->max_targets != NOT_GIVEN)
        settings->max_targets = flags->max_targets;
    if (flags->include)
        settings->include = flags->include >> ROLE_COUNT ? UINT32_MAX : flags->include;
    settings->is_paused |= flags->is_paused;
    if (!labels_parse(&flags->labels, &settings->labels, error) ||
        !ray_settings_check(&flags->ray, error))
        return false;
    return settings->nodes == UNLIMITED || settings->gpu_nodes <= settings->nodes ||
           FAIL(error, "--sample-gpu %d is more than --nodes %d, of which it is a part",
                (int)settings->gpu_nodes, (int)settings->nodes);
}

const char *run_flags_folder(const struct run_flags *flags, char name[PATH_MAX])
{
    if (flags->out)
        return flags->out;
    struct tm local;
    size_t length = strftime(name, PATH_MAX, "profcoord-%Y%m%d-%H%M%S",
                             localtime_r(&(time_t){time(NULL)}, &local));
    for (int number = 2; access(name, F_OK) == 0; number++)
        snprintf(name + length, PATH_MAX - length, "-%d", number);
    return name;
}
