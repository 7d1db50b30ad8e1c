#include "service/hang_watch.h"

#include "common/log.h"
#include "common/text.h"
#include "export/findings.h"
#include "json/json.h"

#define LOOKBACK_NS HOUR
#define MIN_INTERVAL_NS (2 * SECOND)
#define REST_FACTOR 10 // times what a look took
#define GLIMPSE_NS (2 * SECOND)
#define DELIVERY_NS (2 * SECOND)
#define MAX_DELAY_NS (10 * SECOND)

void hang_watch_hear_tally(struct hang_watch *watch, const Wire__Tally *tally)
{
    watch->is_owed |= tally->stalls > 0;
}

static void look(uv_work_t *work)
{
    struct hang_watch *watch = work->data;
    int64_t start_ns = clock_monotonic_ns();
    struct selection selection = SELECT_EVERYTHING;
    selection.from_ns = MAX(watch->look.now_ns - LOOKBACK_NS, 0);
    struct profile profile;
    if (profile_open(&profile, watch->folder, selection, &(struct error){0})) {
        struct coverage coverage;
        struct findings findings;
        coverage_init(&coverage, &profile);
        findings_init_hangs(&findings, &profile, &coverage);
        // A job that hung, and has been ended, is for the report.
        size_t kept = 0;
        array_each(finding, &findings.list) {
            if ((*finding)->when.end_ns + MAX_DELAY_NS > watch->look.now_ns)
                findings.list.items[kept++] = *finding;
            else
                cJSON_Delete((*finding)->evidence);
        }
        findings.list.count = kept;
        watch->look.hangs = kept ? findings_to_json(&findings) : NULL;
        findings_fini(&findings);
        coverage_fini(&coverage);
    }
    profile_fini(&profile);
    watch->look.cost_ns = clock_monotonic_ns() - start_ns;
}

static bool has_hang_of_job(const cJSON *hangs, const cJSON *wanted)
{
    const cJSON *hang;
    cJSON_ArrayForEach(hang, hangs)
        if (text_equal(json_text(hang, "job"), json_text(wanted, "job")))
            return true;
    return false;
}

static void announce(struct hang_watch *watch)
{
    const cJSON *hang;
    cJSON_ArrayForEach(hang, watch->look.hangs)
        if (!has_hang_of_job(watch->hangs, hang))
            log_line("hang: %s", json_text(hang, "message"));
    cJSON_ArrayForEach(hang, watch->hangs)
        if (!has_hang_of_job(watch->look.hangs, hang))
            log_line("the job %s%sno longer hangs", json_text(hang, "job"),
                     *json_text(hang, "job") ? " " : "");
    cJSON_Delete(watch->hangs);
    watch->hangs = watch->look.hangs;
}

static void on_looked(uv_work_t *work, int status)
{
    (void)status;
    struct hang_watch *watch = work->data;
    int64_t now_ns = watch->look.now_ns + watch->look.cost_ns;
    watch->is_busy = false;
    watch->next_ns = now_ns + MAX(REST_FACTOR * watch->look.cost_ns, MIN_INTERVAL_NS);
    bool is_new = watch->look.hangs && !watch->hangs;
    if (is_new && !watch->has_asked_standby &&
        cluster_glimpse_standby(watch->cluster, now_ns + GLIMPSE_NS)) {
        watch->has_asked_standby = watch->is_owed = true;
        watch->next_ns = now_ns + GLIMPSE_NS + DELIVERY_NS;
        cJSON_Delete(watch->look.hangs);
    } else {
        watch->has_asked_standby = false;
        announce(watch);
    }
    watch->look.hangs = NULL;
    // Its end may be that of its processes, of which no tally tells.
    if (watch->hangs && !watch->is_owed)
        watch->recheck_ns = MAX(watch->next_ns, now_ns + MAX_DELAY_NS);
}

void hang_watch_run(struct hang_watch *watch, int64_t now_ns)
{
    if (watch->is_busy || now_ns < watch->next_ns ||
        !(watch->is_owed || (watch->hangs && now_ns >= watch->recheck_ns)))
        return;
    watch->is_owed = false;
    watch->is_busy = true;
    watch->look.now_ns = now_ns;
    watch->work.data = watch;
    uv_queue_work(watch->loop, &watch->work, look, on_looked);
}

void hang_watch_fini(struct hang_watch *watch)
{
    cJSON_Delete(watch->hangs);
}
