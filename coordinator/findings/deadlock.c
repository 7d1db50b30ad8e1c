// A job in which every thread waits for another, with no time limit.
#include "findings/standstill.h"

#include "common/text.h"

#include <string.h>

#define MIN_SECONDS 30
#define MAX_LOOKBACK_NS HOUR
#define MAX_THREADS_NAMED 4
#define MAX_RUNNING_SHARE 0.02

// Only another thread or process of the job can end such a wait.
static bool waits_within(const struct thread_activity *activity)
{
    return activity->stacks == 1 && (text_equal(activity->wait, state_name(STATE_LOCK)) ||
                                     text_equal(activity->wait, WAIT_FOR_CHILD) ||
                                     text_starts_with(activity->wait, WAIT_FOR_PIPE_TO));
}

// An idle thread waits for a queue or an event. Nothing idles on a mutex.
static bool waits_for_a_mutex(struct profile *profile, const struct thread_activity *activity)
{
    return activity->site.is_own && activity->most.state == STATE_LOCK && waits_within(activity) &&
           stack_classes_find(&profile->sites.classes, activity->most.stack).origin !=
               ORIGIN_PLUMBING;
}

static bool is_deadlocked(const struct standstill *standstill)
{
    struct profile *profile = standstill->analysis->profile;
    size_t waiters = 0;
    bool has_mutex = false, can_be_woken = false;
    array_each(activity, &standstill->threads) {
        Wire__Role role = profile->processes.items[activity->process].row.role;
        if ((!role_is_plain(role) && role != WIRE__ROLE__PYTHON_HELPER) ||
            activity->running_seconds > MAX_RUNNING_SHARE * activity->seconds ||
            (activity->own_seconds > 0 && !waits_within(activity)))
            return false;
        waiters += waits_within(activity) && (activity->site.is_own || activity->is_main);
        has_mutex |= waits_for_a_mutex(profile, activity);
        can_be_woken |= activity->most.state == STATE_IO && !waits_within(activity);
    }
    return has_mutex || (waiters > 1 && !can_be_woken);
}

static const char *say_thread(struct analysis *analysis, const struct thread_activity *activity)
{
    struct buffer name = {0};
    profile_label_thread(analysis->profile, activity->thread, &name);
    const char *text = say(analysis, "%.100s of pid %u", buffer_text(&name),
                           analysis->profile->processes.items[activity->process].row.pid);
    buffer_fini(&name);
    return text;
}

bool find_deadlock(const struct standstill *standstill)
{
    struct analysis *analysis = standstill->analysis;
    if (!is_deadlocked(standstill))
        return false;
    ARRAY(const struct thread_activity *) named = {0};
    for (int wants_mutex = true; wants_mutex >= false; wants_mutex--)
        array_each(activity, &standstill->threads)
            if (activity->site.is_own &&
                waits_for_a_mutex(analysis->profile, activity) == wants_mutex)
                array_push(&named, activity);
    int64_t end_ns = standstill->window.end_ns, since_ns = MAX(end_ns - MAX_LOOKBACK_NS, 0);
    const char *threads = "";
    for (size_t i = 0; i < MIN(named.count, MAX_THREADS_NAMED); i++) {
        since_ns = standstill_since_ns(standstill, named.items[i], since_ns);
        threads = say(analysis, "%s%s%s is %s", threads, i ? "; " : "",
                      say_thread(analysis, named.items[i]), say_activity(analysis, named.items[i]));
    }
    bool is_found = named.count && seconds_from_ns(end_ns - since_ns) >= MIN_SECONDS;
    if (is_found) {
        struct finding *finding = standstill_add_hang(standstill, since_ns, *named.items);
        for (size_t i = 0; i < MIN(named.count, MAX_THREADS_NAMED); i++)
            cJSON_AddStringToObject(hang_add_group(analysis, finding, named.items[i]), "thread",
                                    say_thread(analysis, named.items[i]));
        finding->message =
            say(analysis, "%s, with all its threads waiting for each other: %s%s", finding->message,
                threads,
                named.count > MAX_THREADS_NAMED
                    ? say(analysis, "; and %zu more", named.count - MAX_THREADS_NAMED)
                    : "");
        finding_advise(analysis, finding,
                       waits_for_a_mutex(analysis->profile, *named.items)
                           ? "take locks in one order, and hold none while waiting or forking"
                           : "see which of them should have woken the others");
    }
    array_fini(&named);
    return is_found;
}
