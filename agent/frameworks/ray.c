#include "frameworks/clues.h"

#include "common/text.h"
#include "cpython/object.h"
#include "os/procfs.h"

#include <fnmatch.h>
#include <unistd.h>

#define MAX_GPUS 1024
#define JOB_ID_LENGTH 8
#define HEX "0123456789abcdef"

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
    "ray:*:_StatsActor*",
    "ray:*:_AutoscalingCoordinator*",
    "ray:*:AutoscalingRequester*",
    "ray:*:ActorLocationTracker*",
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

// It is inside the argument that gives the workers' command.
static void find_dashboard(const struct clues *clues, struct purpose *purpose)
{
    const char *argument = clues_argument(clues, "*--webui=*");
    const char *address = argument ? strstr(argument, "--webui=") + strlen("--webui=") : "";
    snprintf(purpose->ray_dashboard, sizeof purpose->ray_dashboard, "%.*s",
             (int)strcspn(address, " "), address);
    if (text_equal(purpose->ray_dashboard, "None"))
        purpose->ray_dashboard[0] = 0;
}

static void describe_raylet(const struct clues *clues, struct purpose *purpose)
{
    const char *node = clues_option(clues, "--node_id");
    purpose_label(purpose, "ray.node", node ? node : "", SIZE_MAX);
    purpose->is_head = clues_argument(clues, "--head") || clues_argument(clues, "--head=true");
    purpose->gpus = count_gpus(clues);
    if (purpose->is_head)
        find_dashboard(clues, purpose);
}

static remote_address worker_attribute(const struct clues *clues, struct purpose *purpose,
                                       const char *name)
{
    const struct python *python = clues->python;
    return python ? object_attribute(python,
                                     global_find(python, &purpose->ray_worker,
                                                 "ray._private.worker", "global_worker"),
                                     name)
                  : 0;
}

static bool lacks(const struct purpose *purpose, const char *key)
{
    struct label label;
    return !labels_find(purpose->labels.text, key, &label);
}

// A worker that was started before it had a job names the job in its output, with its first task.
static void label_job_from_output(struct clues *clues, struct purpose *purpose)
{
    const char *path = clues_open_file(clues, "*/logs/worker-*.out");
    int fd = path ? procfs_reopen(clues->pid, path, MAX_OPEN_FILES) : -1;
    if (fd < 0)
        return;
    char start[4096];
    ssize_t length = read(fd, start, sizeof start - 1);
    close(fd);
    start[MAX(length, 0)] = 0;
    const char *mark = strstr(start, ":job_id:");
    if (mark)
        purpose_label(purpose, "ray.job", mark + strlen(":job_id:"),
                      strspn(mark + strlen(":job_id:"), HEX));
}

// python-core-worker-ID_PID.log, or -driver-, whose id starts with its job's.
static void label_ids(struct clues *clues, const char *log, struct purpose *purpose)
{
    const char *id = strrchr(log, '-') + 1;
    purpose_label(purpose, "ray.worker", id, strspn(id, HEX));
    if (purpose->role == WIRE__ROLE__RAY_DRIVER)
        purpose_label(purpose, "ray.job", id, JOB_ID_LENGTH);
    else if (lacks(purpose, "ray.job"))
        label_job_from_output(clues, purpose);

    struct buffer id_text = {0};
    remote_address node = lacks(purpose, "ray.node") ? worker_attribute(clues, purpose, "node") : 0;
    if (node && object_read_text(clues->python, object_attribute(clues->python, node, "_node_id"),
                                 &id_text))
        purpose_label(purpose, "ray.node", buffer_text(&id_text), id_text.size);
    buffer_fini(&id_text);
}

// ray::Class.method, or for Ray Data ray::MapWorker(Operator).method. The method comes and goes.
// While a named actor starts, it is ray::name:Class.__init__.
static void describe_actor(const char *title, struct purpose *purpose)
{
    const char *class = title + strlen("ray::"), *closing = strrchr(class, ')');
    const char *colon = strrchr(class, ':');
    if (colon && !closing && text_ends_with(title, ".__init__"))
        class = colon + 1;
    const char *end = strchrnul(closing ? closing : class, '.');
    char name[MAX_TEXT_LENGTH];
    snprintf(name, sizeof name, "ray::%.*s", (int)(end - class), class);
    purpose_entitle(purpose, name);
    purpose_label(purpose, "ray.actor", class, end - class);
    const char *operator_name = class + strlen("MapWorker(");
    if (closing && text_starts_with(class, "MapWorker("))
        purpose_label(purpose, "ray.operator", operator_name, closing - operator_name);
}

// A log's name ends in its process's pid, which tells that from a child that inherited the file.
static const char *find_own_log(struct clues *clues)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "*/python-core-*_%d.log*",
             (int)procfs_status_last(clues->pid, "NSpid:"));
    return clues_open_file(clues, pattern);
}

static bool recognize_python(struct clues *clues, struct purpose *purpose)
{
    const char *title = buffer_text(&clues->arguments), *entry = clues_entry_point(clues);
    bool has_title = text_starts_with(title, "ray::"),
         has_log = clues_open_file(clues, "*/python-core-*.log*");
    const char *log = has_log ? find_own_log(clues) : NULL;
    if (has_log && !log)
        return false;
    // By its title alone, an idle actor looks like a running task. One that exits drops both.
    bool is_actor = clues->python && has_title && !text_equal(title, "ray::IDLE") &&
                    dict_size(clues->python, worker_attribute(clues, purpose, "actors")) > 0;
    if (purpose->role == WIRE__ROLE__RAY_ACTOR && !is_actor)
        return false;
    if (is_actor) {
        purpose->role = WIRE__ROLE__RAY_ACTOR;
        describe_actor(title, purpose);
    } else if (has_title || text_ends_with(entry, "/workers/default_worker.py") ||
               text_ends_with(entry, "/workers/setup_worker.py")) {
        purpose->role = WIRE__ROLE__RAY_WORKER;
        purpose->title[0] = 0; // the task comes and goes
    } else if (log) {
        purpose->role = WIRE__ROLE__RAY_DRIVER;
    } else {
        return false;
    }
    if (log)
        label_ids(clues, log, purpose);
    return true;
}

bool ray_recognize(struct clues *clues, struct purpose *purpose)
{
    purpose->has_started_agent |= text_equal(purpose->title, "ray::profcoord");
    if (text_equal(purpose->title, "raylet"))
        describe_raylet(clues, purpose);
    else if (!purpose->has_started_agent && !is_infrastructure(clues))
        return recognize_python(clues, purpose);
    purpose->role = WIRE__ROLE__RAY_INFRA;
    return true;
}
