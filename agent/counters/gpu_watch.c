#include "counters/gpu_watch.h"

#include "os/own_thread.h"

#include "common/clock.h"

#define MIN_INTERVAL_NS (200 * MILLISECOND)
#define MAX_INTERVAL_NS SECOND
#define REST_FACTOR 100 // for about a hundredth of a core
#define FAREWELL_NS (300 * MILLISECOND)
#define FIRST_REVIEW_NS (2 * SECOND)
#define MAX_REVIEW_INTERVAL_NS (5 * MINUTE)
#define MAX_READINGS_HELD 65536

struct gpu_watch {
    struct nvml *nvml; // the thread's
    bool expects_gpus;
    pthread_t thread;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct gpu_poll found;
    int64_t asking_since_ns;
    bool must_end, has_ended, is_abandoned;
};

static void release(struct gpu_watch *watch)
{
    gpu_poll_fini(&watch->found);
    pthread_cond_destroy(&watch->changed);
    pthread_mutex_destroy(&watch->mutex);
    free(watch);
}

// With the mutex held.
static void wait_for(struct gpu_watch *watch, const bool *condition, int64_t until_ns)
{
    struct timespec until = {until_ns / SECOND, until_ns % SECOND};
    while (!*condition && pthread_cond_timedwait(&watch->changed, &watch->mutex, &until) == 0) {
    }
}

// Hands the poll over, and rests. False if the watch has ended.
static bool publish(struct gpu_watch *watch, struct gpu_poll *poll, int64_t until_ns)
{
    pthread_mutex_lock(&watch->mutex);
    array_each(reading, &poll->readings)
        if (watch->found.readings.count < MAX_READINGS_HELD)
            array_push(&watch->found.readings, *reading);
    array_each(trouble, &poll->troubles)
        array_push(&watch->found.troubles, *trouble);
    poll->readings.count = poll->troubles.count = 0;
    watch->asking_since_ns = 0;
    wait_for(watch, &watch->must_end, until_ns);
    watch->asking_since_ns = until_ns;
    bool goes_on = !watch->must_end;
    pthread_mutex_unlock(&watch->mutex);
    return goes_on;
}

static bool start(struct gpu_watch *watch, struct gpu_poll *poll)
{
    struct error error;
    if (nvml_start(watch->nvml, &error))
        return true;
    error_format(&error, "cannot read its GPUs: %s; try nvidia-smi there", error.text);
    if (watch->expects_gpus)
        array_push(&poll->troubles, (struct gpu_trouble){error, .minor = UINT_MAX});
    return false;
}

// Returns when to poll next.
static int64_t poll_once(struct gpu_watch *watch, struct gpu_poll *poll)
{
    int64_t start_ns = clock_monotonic_ns(), cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    nvml_poll(watch->nvml, poll);
    cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    return start_ns + CLAMP(cpu_ns * REST_FACTOR, MIN_INTERVAL_NS, MAX_INTERVAL_NS);
}

// Drivers are mended and devices change while an agent lives, most often just after a boot.
static void keep_polling(struct gpu_watch *watch, struct gpu_poll *poll)
{
    bool is_started = start(watch, poll);
    int64_t next_ns = clock_monotonic_ns() + MIN_INTERVAL_NS;
    int64_t interval_ns = FIRST_REVIEW_NS, review_ns = next_ns + interval_ns;
    while ((is_started || watch->expects_gpus) &&
           publish(watch, poll, is_started ? next_ns : review_ns)) {
        if (clock_monotonic_ns() >= review_ns) {
            is_started = (is_started && nvml_review(watch->nvml)) || start(watch, poll);
            interval_ns = MIN(2 * interval_ns, MAX_REVIEW_INTERVAL_NS);
            review_ns = clock_monotonic_ns() + interval_ns;
        }
        if (is_started)
            next_ns = poll_once(watch, poll);
    }
}

static void *run(void *context)
{
    struct gpu_watch *watch = context;
    struct gpu_poll poll = {0};
    keep_polling(watch, &poll);
    gpu_poll_fini(&poll);
    nvml_destroy(watch->nvml);

    pthread_mutex_lock(&watch->mutex);
    bool is_abandoned = watch->is_abandoned;
    watch->has_ended = true;
    watch->asking_since_ns = 0;
    pthread_cond_broadcast(&watch->changed);
    pthread_mutex_unlock(&watch->mutex);
    if (is_abandoned)
        release(watch);
    return NULL;
}

struct gpu_watch *gpu_watch_create(bool expects_gpus)
{
    struct nvml *nvml = nvml_create();
    if (!nvml)
        return NULL;
    struct gpu_watch *watch = NEW(struct gpu_watch);
    *watch = (struct gpu_watch){nvml, expects_gpus, .mutex = PTHREAD_MUTEX_INITIALIZER};
    own_thread_init_condition(&watch->changed);
    if (own_thread_start(&watch->thread, run, watch))
        return watch;
    nvml_destroy(nvml);
    release(watch);
    return NULL;
}

void gpu_watch_destroy(struct gpu_watch *watch)
{
    if (!watch)
        return;
    pthread_t thread = watch->thread;
    pthread_mutex_lock(&watch->mutex);
    watch->must_end = true;
    pthread_cond_broadcast(&watch->changed);
    wait_for(watch, &watch->has_ended, clock_monotonic_ns() + FAREWELL_NS);
    bool is_abandoned = watch->is_abandoned = !watch->has_ended;
    pthread_mutex_unlock(&watch->mutex);
    if (is_abandoned) {
        pthread_detach(thread);
    } else {
        pthread_join(thread, NULL);
        release(watch);
    }
}

void gpu_watch_take(struct gpu_watch *watch, struct gpu_poll *poll)
{
    poll->readings.count = poll->troubles.count = 0;
    pthread_mutex_lock(&watch->mutex);
    struct gpu_poll found = watch->found;
    watch->found = *poll;
    pthread_mutex_unlock(&watch->mutex);
    *poll = found;
}

int64_t gpu_watch_stalled_ns(struct gpu_watch *watch, int64_t now_ns)
{
    pthread_mutex_lock(&watch->mutex);
    int64_t since_ns = watch->asking_since_ns;
    pthread_mutex_unlock(&watch->mutex);
    return since_ns ? now_ns - since_ns : 0;
}
