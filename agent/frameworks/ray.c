#include "frameworks/clues.h"

#include "common/text.h"
#include "os/procfs.h"

#include <fnmatch.h>

#define MAX_GPUS 1024

// Of the title or the script.
static const char *const infrastructure[] = {
    "gcs_server",
    "*/gcs_server",
    "ray-dashboard*",
    "ray::DashboardAgent*",
    "ray::RuntimeEnvAgent*",
    "ray::APILogAgent*",
    "ray::AgentBase*",
    "ray::*SpillWorker*",
    "ray::*RestoreWorker*",
    "ray::_StatsActor*",
    "ray::_AutoscalingCoordinator*",
    "ray::AutoscalingRequester*",
    "ray::ActorLocationTracker*",
    "ray.util.client.server",
    "*/ray/dashboard/*.py",
    "*/ray/autoscaler/*monitor.py",
    "*/ray/_private/log_monitor.py",
    "*/ray/_private/ray_process_reaper.py",
    "*/ray/_private/runtime_env/agent/*.py",
};

static bool is_infrastructure(const struct clues *clues)
{
    const char *entry = clues_entry_point(clues);
    for (size_t i = 0; i < COUNT_OF(infrastructure); i++)
        if (fnmatch(infrastructure[i], entry, 0) == 0)
            return true;
    return (text_equal(entry, "ray") || text_ends_with(entry, "/ray")) &&
           text_equal(clues_next_argument(clues, entry), "start");
}

// --static_resource_list=node:10.0.0.1,1.0,GPU,4,CPU,32
static unsigned count_gpus(const struct clues *clues)
{
    const char *list = clues_argument(clues, "--static_resource_list=*");
    for (const char *name = list; name && (name = strstr(name + 1, "GPU,"));)
        if (name[-1] == '=' || name[-1] == ',')
            return (unsigned)MIN(strtoul(name + strlen("GPU,"), NULL, 10), MAX_GPUS);
    return 0;
}

// By its title alone, an idle actor looks like a running task.
static bool hosts_actor(const struct clues *clues, struct purpose *purpose)
{
    if (!clues->python)
        return false;
    remote_address worker =
        global_find(clues->python, &purpose->ray_worker, "ray._private.worker", "global_worker");
    return dict_size(clues->python, object_attribute(clues->python, worker, "actors")) > 0;
}

// The log's name ends in the driver's pid, which tells it from a child that inherited the file.
static bool is_driver(struct clues *clues)
{
    if (!clues_open_file(clues, "*/python-core-driver-*"))
        return false;
    char own_log[64];
    snprintf(own_log, sizeof own_log, "*/python-core-driver-*_%d.log*",
             (int)procfs_status_last(clues->pid, "NSpid:"));
    return clues_open_file(clues, own_log);
}

bool ray_recognize(struct clues *clues, struct purpose *purpose)
{
    const char *title = buffer_text(&clues->arguments);
    if (text_equal(purpose->title, "raylet")) {
        purpose->role = WIRE__ROLE__RAY_INFRA;
        purpose->is_head = clues_argument(clues, "--head") || clues_argument(clues, "--head=true");
        purpose->gpus = count_gpus(clues);
    } else if (is_infrastructure(clues)) {
        purpose->role = WIRE__ROLE__RAY_INFRA;
    } else if (text_starts_with(title, "ray::") && hosts_actor(clues, purpose)) {
        purpose->role = WIRE__ROLE__RAY_ACTOR;
        purpose->title[strcspn(purpose->title, ".")] = 0; // the method comes and goes
    } else if (text_starts_with(title, "ray::") ||
               text_ends_with(clues_entry_point(clues), "/workers/default_worker.py") ||
               text_ends_with(clues_entry_point(clues), "/workers/setup_worker.py")) {
        purpose->role = WIRE__ROLE__RAY_WORKER;
        purpose->title[0] = 0; // so does the task
    } else if (is_driver(clues)) {
        purpose->role = WIRE__ROLE__RAY_DRIVER;
    } else {
        return false;
    }
    return true;
}
