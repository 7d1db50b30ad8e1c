#include "ray/watch.h"

#include "common/text.h"
#include "ray/dashboard.h"

#include <strings.h>

#define REST_FACTOR 100
#define MIN_REST_NS SECOND
#define FULL_PAGE_NS (7 * SECOND) // about what the dearest reading takes
#define LISTING_PER_SUBMITTING 5  // a task takes about that much longer to list than to submit
#define FLUSH_MS 1300             // workers report each second

struct ray_watch {
    uv_loop_t *loop;
    struct ray_settings settings;
    struct recording *recording;
    struct machine machine;
    int64_t created_ns, run_start_real_ns;

    struct dashboard dashboard; // with no URL until it is known
    char *announced;
    uint64_t announcer; // an agent's instance
    bool is_gone;
    struct ray_jobs jobs; // that any agent keeps to

    int64_t expected_cost_ns, rested_since_ns;
    int64_t read_real_ns; // when the last good reading began
    int64_t withheld;

    // The reading thread's, while it is busy.
    uv_work_t work;
    bool is_busy, has_failed;
    atomic_bool is_cancelled;
    struct dashboard asked;
    struct ray_jobs asked_jobs;
    struct harvest harvest;
    struct error failure;
    int64_t began_real_ns, took_ns;
};

static bool is_off(const struct ray_settings *settings)
{
    return settings->dashboard && strcasecmp(settings->dashboard, "none") == 0;
}

bool ray_settings_check(const struct ray_settings *settings, struct error *error)
{
    struct dashboard dashboard;
    return !settings->dashboard || is_off(settings) ||
           dashboard_parse(settings->dashboard, &dashboard, error);
}

struct ray_watch *ray_watch_create(uv_loop_t *loop, const struct ray_settings *settings,
                                   struct recording *recording, const struct run *run)
{
    struct ray_watch *watch = NEW(struct ray_watch);
    *watch = (struct ray_watch){loop, *settings, recording, .withheld = run->ray_withheld};
    machine_identify(&watch->machine);
    watch->work.data = watch;
    watch->created_ns = watch->rested_since_ns = clock_monotonic_ns();
    watch->run_start_real_ns = watch->read_real_ns = run->started_real_ns;
    watch->expected_cost_ns = FULL_PAGE_NS;
    if (settings->dashboard &&
        (is_off(settings) ||
         !dashboard_parse(settings->dashboard, &watch->dashboard, &watch->failure)))
        watch->dashboard = (struct dashboard){0};
    return watch;
}

void ray_watch_destroy(struct ray_watch *watch)
{
    if (watch)
        free(watch->announced);
    free(watch);
}

void ray_watch_hear_node(struct ray_watch *watch, const Wire__Node *node)
{
    for (size_t i = 0; i < node->n_ray_jobs; i++)
        ray_jobs_add(&watch->jobs, node->ray_jobs[i]);
    if (node->instance == watch->announcer)
        watch->is_gone = !*node->ray_dashboard;
    bool has_one = watch->announced && !watch->is_gone;
    if (watch->settings.dashboard || !*node->ray_dashboard ||
        (has_one && node->instance != watch->announcer) ||
        !text_replace(&watch->announced, node->ray_dashboard))
        return;
    watch->announcer = node->instance;
    watch->is_gone = false;
    // A cluster that is older than our watch may hold any number of tasks.
    watch->expected_cost_ns =
        node->ray_age_ns < clock_monotonic_ns() - watch->created_ns ? 0 : FULL_PAGE_NS;
    bool is_here = text_equal(node->machine, watch->machine.id) &&
                   text_equal(node->boot_id, watch->machine.boot_id);
    if (dashboard_learn(node->ray_dashboard, is_here, &watch->dashboard))
        return;
    struct error problem;
    error_format(&problem,
                 "Ray's dashboard at %s on node %s is out of reach; run profcoord there, or give "
                 "--ray-dashboard",
                 node->ray_dashboard, node->name);
    watch->dashboard = (struct dashboard){0};
    recording_put_ray_status(watch->recording, watch->withheld, problem.text);
}

static void read_tasks(uv_work_t *work)
{
    struct ray_watch *watch = work->data;
    int64_t began_ns = clock_monotonic_ns();
    watch->began_real_ns = clock_real_ns();
    watch->has_failed = !dashboard_read(&watch->asked, &watch->asked_jobs, watch->read_real_ns,
                                        &watch->is_cancelled, &watch->harvest, &watch->failure);
    watch->took_ns = clock_monotonic_ns() - began_ns;
}

static void store_failure(struct ray_watch *watch, const char *cause)
{
    struct error problem;
    double since = seconds_from_ns(watch->read_real_ns - watch->run_start_real_ns);
    error_format(&problem, "Ray's task events from %.0f s on are missing; its dashboard at %s: %s",
                 MAX(since - 1, 0), watch->asked.name, cause);
    recording_put_ray_status(watch->recording, watch->withheld, problem.text);
}

static void store_tasks(uv_work_t *work, int status)
{
    (void)status;
    struct ray_watch *watch = work->data;
    array_each(task, &watch->harvest.tasks)
        recording_put_ray_task(watch->recording, task);
    if (watch->has_failed) {
        store_failure(watch, watch->failure.text);
    } else {
        if (watch->withheld || watch->harvest.has_gap)
            watch->withheld = watch->harvest.total - recording_count_ray_tasks(watch->recording);
        watch->withheld = MAX(watch->withheld, 0);
        recording_put_ray_status(watch->recording, watch->withheld, "");
        watch->read_real_ns = watch->began_real_ns;
        watch->expected_cost_ns = watch->took_ns;
    }
    harvest_fini(&watch->harvest);
    watch->rested_since_ns = clock_monotonic_ns();
    watch->is_busy = false;
}

// Just after a batch we know of all that was submitted before Ray's last flush.
void ray_watch_hear_tally(struct ray_watch *watch, const Wire__Tally *tally)
{
    if (watch->expected_cost_ns < FULL_PAGE_NS)
        watch->expected_cost_ns +=
            CLAMP(tally->ray_submitting_ns, 0, FULL_PAGE_NS) * LISTING_PER_SUBMITTING;
    int64_t rest_ns = watch->settings.interval_ns
                          ? watch->settings.interval_ns
                          : MAX(watch->expected_cost_ns * REST_FACTOR, MIN_REST_NS);
    if (!*watch->dashboard.url || watch->is_gone || watch->is_busy ||
        clock_monotonic_ns() - watch->rested_since_ns < rest_ns)
        return;
    watch->is_busy = true;
    watch->asked = watch->dashboard;
    watch->asked_jobs = watch->jobs;
    uv_queue_work(watch->loop, &watch->work, read_tasks, store_tasks);
}

bool ray_watch_is_busy(const struct ray_watch *watch)
{
    return watch->is_busy;
}

void ray_watch_cancel(struct ray_watch *watch)
{
    watch->is_cancelled = true;
}

void ray_watch_finish(struct ray_watch *watch)
{
    watch->asked = watch->dashboard;
    watch->asked_jobs = watch->jobs;
    if (!*watch->asked.url)
        return;
    if (watch->is_gone) {
        store_failure(watch,
                      "the cluster ended before the run; stop first, or give --ray-interval");
        return;
    }
    uv_sleep(watch->is_cancelled ? 0 : FLUSH_MS);
    read_tasks(&watch->work);
    store_tasks(&watch->work, 0);
}
