#include "service/job_watch.h"

#include "common/log.h"
#include "common/text.h"
#include "export/review.h"
#include "query/deaths.h"
#include "query/stored_jobs.h"
#include "store/job_table.h"
#include "json/json.h"

#define LISTING_INTERVAL_NS SECOND
#define LISTING_REST 30 // times what it took
#define REVIEW_REST 9
#define ABSENCE_NS MINUTE       // of a node, after which its jobs count as ended
#define RETURN_NS (20 * SECOND) // in which nodes find a coordinator that has started again
#define LOOKBACK_NS HOUR
#define MIN_REVIEW_INTERVAL_NS (5 * SECOND)
#define MAX_REVIEW_INTERVAL_NS MINUTE

static bool is_halted(void *context, int64_t spans)
{
    (void)spans;
    return ((const struct job_watch *)context)->is_halted;
}

static void find_pins(struct job_watch *watch, const struct profile *profile, const cJSON *review)
{
    const cJSON *finding;
    cJSON_ArrayForEach(finding, json_field(review, "findings"))
        if (text_equal(json_text(finding, "kind"), "hang"))
            array_push(&watch->review.pins,
                       (int64_t)(json_number(finding, "from_seconds") * SECOND));
    struct deaths deaths;
    deaths_init(&deaths, profile);
    array_each(death, &deaths.list)
        if (death_is_alarming(death))
            array_push(&watch->review.pins, death->time_ns);
    deaths_fini(&deaths);
}

static void review(uv_work_t *work)
{
    struct job_watch *watch = work->data;
    const struct job_row *job = &watch->review.job;
    int64_t start_ns = clock_monotonic_ns();
    const char *name = stored_job_name(job, &watch->review.arena);
    struct selection selection = SELECT_EVERYTHING;
    selection.jobs = (text_list){&name, 1, 1};
    selection.from_ns =
        job->end_ns == STILL_RUNNING ? MAX(watch->review.now_ns - LOOKBACK_NS, 0) : 0;
    struct profile profile;
    if (profile_open(&profile, recording_folder(watch->recording), selection, &(struct error){0})) {
        profile.progress = (struct progress){watch, .should_end = is_halted};
        cJSON *json = review_create(&profile, &watch->review.seen);
        find_pins(watch, &profile, json);
        watch->review.json = cJSON_PrintUnformatted(json);
        cJSON_Delete(json);
    }
    profile_fini(&profile);
    watch->review.cost_ns = clock_monotonic_ns() - start_ns;
}

static bool has_problem_like(const cJSON *review, const cJSON *wanted)
{
    const cJSON *finding;
    cJSON_ArrayForEach(finding, json_field(review, "findings"))
        if (text_equal(json_text(finding, "kind"), json_text(wanted, "kind")) &&
            text_equal(json_text(finding, "severity"), "problem"))
            return true;
    return false;
}

static void announce(struct job_watch *watch)
{
    cJSON *earlier = cJSON_Parse(watch->review.job.review),
          *later = cJSON_Parse(watch->review.json);
    const cJSON *first = cJSON_GetArrayItem(json_field(later, "findings"), 0);
    if (has_problem_like(later, first) && !has_problem_like(earlier, first))
        log_line("job %s: %s: %s", stored_job_name(&watch->review.job, &watch->review.arena),
                 json_text(first, "kind"), json_text(first, "message"));
    cJSON_Delete(earlier);
    cJSON_Delete(later);
}

static void on_reviewed(uv_work_t *work, int status)
{
    (void)status;
    struct job_watch *watch = work->data;
    const struct job_row *job = &watch->review.job;
    int64_t now_ns = watch->review.now_ns + watch->review.cost_ns;
    if (!watch->is_halted) {
        announce(watch);
        job_table_put_review(watch->recording, job,
                             watch->review.json ? watch->review.json : job->review,
                             watch->review.seen,
                             now_ns + CLAMP((now_ns - job->start_ns) / 2, MIN_REVIEW_INTERVAL_NS,
                                            MAX_REVIEW_INTERVAL_NS));
        array_each(pin, &watch->review.pins)
            recording_pin(watch->recording, *pin);
    }
    watch->next_review_ns = now_ns + REVIEW_REST * watch->review.cost_ns;
    free(watch->review.json);
    array_fini(&watch->review.pins);
    arena_fini(&watch->review.arena);
    watch->review = (__typeof__(watch->review)){0};
    watch->is_busy = false;
}

static void update_list(struct job_watch *watch, int64_t now_ns)
{
    int64_t start_ns = clock_monotonic_ns();
    stored_jobs_assign(watch->recording, now_ns);
    job_table_update_ends(watch->recording,
                          now_ns < watch->started_ns + RETURN_NS ? 0 : now_ns - ABSENCE_NS, now_ns);
    watch->next_listing_ns =
        now_ns + MAX(LISTING_INTERVAL_NS, LISTING_REST * (clock_monotonic_ns() - start_ns));
}

void job_watch_run(struct job_watch *watch, int64_t now_ns)
{
    if (now_ns >= watch->next_listing_ns)
        update_list(watch, now_ns);
    if (watch->is_busy || now_ns < watch->next_review_ns ||
        !job_table_find_due(watch->recording, now_ns, &watch->review.arena, &watch->review.job))
        return;
    watch->is_busy = true;
    watch->review.now_ns = now_ns;
    watch->work.data = watch;
    uv_queue_work(watch->loop, &watch->work, review, on_reviewed);
}

bool job_watch_halt(struct job_watch *watch)
{
    watch->is_halted = true;
    return !watch->is_busy;
}
