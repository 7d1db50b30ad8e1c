#include "frameworks/process_facts.h"

#include "common/map.h"
#include "common/text.h"
#include "cpython/object.h"
#include "os/procfs.h"
#include "os/tids.h"

#include <fnmatch.h>
#include <unistd.h>

#define MAX_GPUS 1024
#define JOB_ID_LENGTH 8
#define SHARED_JOB "Ray cluster"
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

static bool is_infrastructure(const struct process_facts *facts)
{
    const char *entry = process_facts_entry_point(facts);
    for (size_t i = 0; i < COUNT_OF(infrastructure); i++)
        if (fnmatch(infrastructure[i], entry, 0) == 0)
            return true;
    return (text_equal(entry, "ray") || text_ends_with(entry, "/ray")) &&
           text_equal(process_facts_next_argument(facts, entry), "start");
}

// --static_resource_list=node:10.0.0.1,1.0,GPU,4,CPU,32
static unsigned count_gpus(const struct process_facts *facts)
{
    const char *list = process_facts_argument(facts, "--static_resource_list=*");
    for (const char *name = list; name && (name = strstr(name + 1, "GPU,"));)
        if (name[-1] == '=' || name[-1] == ',')
            return (unsigned)MIN(strtoul(name + strlen("GPU,"), NULL, 10), MAX_GPUS);
    return 0;
}

// It is inside the argument that gives the workers' command.
static void find_dashboard(const struct process_facts *facts, struct process_info *info)
{
    const char *argument = process_facts_argument(facts, "*--webui=*");
    const char *address = argument ? strstr(argument, "--webui=") + strlen("--webui=") : "";
    snprintf(info->ray_dashboard, sizeof info->ray_dashboard, "%.*s", (int)strcspn(address, " "),
             address);
    if (text_equal(info->ray_dashboard, "None"))
        info->ray_dashboard[0] = 0;
}

static void describe_raylet(const struct process_facts *facts, struct process_info *info)
{
    const char *node = process_facts_option(facts, "--node_id");
    process_info_set_label(info, "ray.node", node ? node : "", SIZE_MAX);
    info->is_head =
        process_facts_argument(facts, "--head") || process_facts_argument(facts, "--head=true");
    info->gpus = count_gpus(facts);
    if (info->is_head)
        find_dashboard(facts, info);
}

static remote_address worker_attribute(const struct process_facts *facts, struct process_info *info,
                                       const char *name)
{
    const struct python *python = facts->python;
    return python ? object_attribute(python,
                                     global_find(python, &info->ray_worker, "ray._private.worker",
                                                 "global_worker"),
                                     name)
                  : 0;
}

static bool lacks(const struct process_info *info, const char *key)
{
    struct label label;
    return !labels_find(info->labels.text, key, &label);
}

// A worker that was started before it had a job names the job in its output, with its first task.
static void label_job_from_output(struct process_facts *facts, struct process_info *info)
{
    const char *path = process_facts_open_file(facts, "*/logs/worker-*.out");
    int fd = path ? procfs_reopen(facts->pid, path, MAX_OPEN_FILES) : -1;
    if (fd < 0)
        return;
    char start[4096];
    ssize_t length = read(fd, start, sizeof start - 1);
    close(fd);
    start[MAX(length, 0)] = 0;
    const char *mark = strstr(start, ":job_id:");
    if (mark)
        process_info_set_label(info, "ray.job", mark + strlen(":job_id:"),
                               strspn(mark + strlen(":job_id:"), HEX));
}

// python-core-worker-ID_PID.log, or -driver-, whose id starts with its job's.
static void label_ids(struct process_facts *facts, const char *log, struct process_info *info)
{
    const char *id = strrchr(log, '-') + 1;
    process_info_set_label(info, "ray.worker", id, strspn(id, HEX));
    if (info->role == WIRE__ROLE__RAY_DRIVER)
        process_info_set_label(info, "ray.job", id, JOB_ID_LENGTH);
    else if (lacks(info, "ray.job"))
        label_job_from_output(facts, info);

    struct buffer id_text = {0};
    remote_address node = lacks(info, "ray.node") ? worker_attribute(facts, info, "node") : 0;
    if (node && object_read_text(facts->python, object_attribute(facts->python, node, "_node_id"),
                                 &id_text))
        process_info_set_label(info, "ray.node", buffer_text(&id_text), id_text.size);
    buffer_fini(&id_text);
}

// Each cluster numbers its jobs from 1. Its logs are in a folder that is named alike on all nodes.
static void name_job(const char *log, struct process_info *info)
{
    struct label id;
    char name[64];
    const char *session = log ? strstr(log, "/session_") : NULL;
    if (!session || !labels_find(info->labels.text, "ray.job", &id)) {
        if (info->role != WIRE__ROLE__RAY_DRIVER && lacks(info, "ray.job"))
            labels_set(&info->labels, LABEL_JOB, SHARED_JOB);
        return;
    }
    snprintf(name, sizeof name, "Ray job %.16s", id.value);
    labels_set(&info->labels, LABEL_JOB, name);
    labels_set(&info->labels, LABEL_USES_JOB, SHARED_JOB);
    snprintf(name, sizeof name, "%x", (unsigned)hash_bytes(0, session, strcspn(session + 1, "/")));
    labels_set(&info->labels, LABEL_JOB_SCOPE, name);
}

// ray::Class.method, or for Ray Data ray::MapWorker(Operator).method. The method comes and goes.
// While a named actor starts, it is ray::name:Class.__init__.
static void describe_actor(const char *title, struct process_info *info)
{
    const char *class = title + strlen("ray::"), *closing = strrchr(class, ')');
    const char *colon = strrchr(class, ':');
    if (colon && !closing && text_ends_with(title, ".__init__"))
        class = colon + 1;
    const char *end = strchrnul(closing ? closing : class, '.');
    char name[MAX_TEXT_LENGTH];
    snprintf(name, sizeof name, "ray::%.*s", (int)(end - class), class);
    process_info_set_title(info, name);
    process_info_set_label(info, "ray.actor", class, end - class);
    const char *operator_name = class + strlen("MapWorker(");
    if (closing && text_starts_with(class, "MapWorker("))
        process_info_set_label(info, "ray.operator", operator_name, closing - operator_name);
}

// A log's name ends in its process's pid, which tells that from a child that inherited the file.
static const char *find_own_log(struct process_facts *facts)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "*/python-core-*_%d.log*", tids_inner_id(facts->pid));
    return process_facts_open_file(facts, pattern);
}

static bool recognize_python(struct process_facts *facts, struct process_info *info)
{
    const char *title = buffer_text(&facts->arguments), *entry = process_facts_entry_point(facts);
    bool has_title = text_starts_with(title, "ray::"),
         has_log = process_facts_open_file(facts, "*/python-core-*.log*");
    const char *log = has_log ? find_own_log(facts) : NULL;
    if (has_log && !log)
        return false;
    // By its title alone, an idle actor looks like a running task. One that exits drops both.
    bool is_actor = facts->python && has_title && !text_equal(title, "ray::IDLE") &&
                    dict_size(facts->python, worker_attribute(facts, info, "actors")) > 0;
    if (info->role == WIRE__ROLE__RAY_ACTOR && !is_actor)
        return false;
    if (is_actor) {
        info->role = WIRE__ROLE__RAY_ACTOR;
        describe_actor(title, info);
    } else if (has_title || text_ends_with(entry, "/workers/default_worker.py") ||
               text_ends_with(entry, "/workers/setup_worker.py")) {
        info->role = WIRE__ROLE__RAY_WORKER;
        info->title[0] = 0; // the task comes and goes
    } else if (log) {
        info->role = WIRE__ROLE__RAY_DRIVER;
    } else {
        return false;
    }
    if (log)
        label_ids(facts, log, info);
    name_job(log, info);
    return true;
}

bool ray_recognize(struct process_facts *facts, struct process_info *info)
{
    info->has_started_agent |= text_equal(info->title, "ray::profcoord");
    if (text_equal(info->title, "raylet"))
        describe_raylet(facts, info);
    else if (!info->has_started_agent && !is_infrastructure(facts))
        return recognize_python(facts, info);
    info->role = WIRE__ROLE__RAY_INFRA;
    name_job(NULL, info);
    return true;
}
