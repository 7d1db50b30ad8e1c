#include "service/flags.h"

#include "push/otlp_push.h"
#include "push/upload.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#define NATIVE_ROLES (ROLE_BIT(WIRE__ROLE__NON_PYTHON) | ROLE_BIT(WIRE__ROLE__RAYLET))

#define USUAL_KEEP_NS (HOUR * 24 * 30)
#define USUAL_DETAIL_NS (3 * HOUR)
#define USUAL_KEEP_BYTES INT64_C(20000000000)

const char *const native_names[] = {"no", "perf", "ptrace", NULL};

struct run_settings run_settings_default(void)
{
    return (struct run_settings){SECOND / 100, UNLIMITED, UNLIMITED, UNLIMITED, .cpu_budget = 0.05};
}

static bool change_quota(int64_t given, int64_t least, int64_t *quota)
{
    if (given != NOT_GIVEN)
        *quota = MAX(given, UNLIMITED);
    return given == NOT_GIVEN || given == LIFTED || (given >= least && given <= MAX_QUOTA);
}

static bool change_time(int64_t given_ns, int64_t *time_ns)
{
    if (given_ns != NOT_GIVEN)
        *time_ns = given_ns;
    return !*time_ns || (*time_ns >= SECOND && *time_ns <= MAX_TIME_NS);
}

bool run_settings_change(struct run_settings *settings, const Wire__Change *change,
                         struct error *error)
{
    if (!change)
        return FAIL(error, "a change must say what to change");
    if (change->period_ns != NOT_GIVEN) {
        settings->period_ns = change->period_ns;
        settings->cpu_budget = 0;
    }
    if (change->cpu_budget >= 0)
        settings->cpu_budget = MIN(change->cpu_budget, 1);
    if (settings->period_ns < MIN_PERIOD_NS || settings->period_ns > MAX_PERIOD_NS)
        return FAIL(error, "--rate must be from 1 to 100000");
    if (!change_quota(change->nodes, 0, &settings->nodes) ||
        !change_quota(change->gpu_nodes, 0, &settings->gpu_nodes) ||
        !change_quota(change->max_targets, 1, &settings->max_targets))
        return FAIL(error, "a quota may be at most %d, and --max-targets at least 1", MAX_QUOTA);
    if (!change_time(change->rotate_ns, &settings->rotate_ns) ||
        !change_time(change->keep_ns, &settings->keep_ns))
        return FAIL(error, "--rotate and --keep must be at least a second, or 0 for off");
    return settings->nodes == UNLIMITED || settings->gpu_nodes <= settings->nodes ||
           FAIL(error, "--sample-gpu %d is more than --nodes %d, of which it is a part",
                (int)settings->gpu_nodes, (int)settings->nodes);
}

bool run_flags_apply(const struct run_flags *flags, struct run_settings *settings,
                     struct error *error)
{
    Wire__Change change = WIRE__CHANGE__INIT;
    change.period_ns = flags->rate > 0 ? llround((double)SECOND / flags->rate) : NOT_GIVEN;
    change.cpu_budget = flags->cpu_budget / 100;
    change.nodes = flags->nodes;
    change.gpu_nodes = flags->gpu_nodes;
    change.max_targets = flags->max_targets;
    change.rotate_ns = flags->rotate_ns;
    change.keep_ns = flags->keep_ns;
    if (flags->native != NOT_GIVEN)
        settings->native = flags->native;
    // "all" is all of the job, and not every program on the machine.
    if (flags->include)
        settings->include = flags->include | (flags->include >> ROLE_COUNT ? ~NATIVE_ROLES : 0);
    if (flags->include & NATIVE_ROLES && !settings->native)
        return FAIL(error, "a process without Python has only native frames, so add --native");
    if (flags->split && !flags->exports)
        return FAIL(error, "--split needs --export, to say of which format");
    if (flags->upload && !upload_check_url(flags->upload, error))
        return false;
    if (!flags->is_continuous && (flags->metrics || flags->keep_detail_ns || flags->keep_bytes))
        return FAIL(error, "--metrics, --keep-detail and --keep-size need --continuous");
    if (flags->is_continuous && (!flags->out || flags->duration_ns))
        return FAIL(error, "--continuous needs --out, to start again on, and takes no --duration");
    if (flags->is_continuous && !settings->keep_ns)
        change.keep_ns = run_flags_retention(flags).keep_ns;
    if (flags->otlp && !otlp_push_check_url(flags->otlp, error))
        return false;
    if (flags->has_no_source || flags->has_whole_source)
        settings->source = flags->has_no_source ? SOURCE_NONE : SOURCE_WHOLE;
    settings->is_paused |= flags->is_paused;
    return labels_parse(&flags->labels, &settings->labels, error) &&
           ray_settings_check(&flags->ray, error) && run_settings_change(settings, &change, error);
}

struct retention run_flags_retention(const struct run_flags *flags)
{
    return (struct retention){flags->keep_ns == NOT_GIVEN ? USUAL_KEEP_NS : flags->keep_ns,
                              flags->keep_detail_ns ? flags->keep_detail_ns : USUAL_DETAIL_NS,
                              flags->keep_bytes ? flags->keep_bytes : USUAL_KEEP_BYTES};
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
