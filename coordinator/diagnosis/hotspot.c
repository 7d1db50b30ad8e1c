// The job's own line, or else function, that takes much of its time.
#include "diagnosis/rules.h"

#define LINE_SHARE 0.3
#define FUNCTION_SHARE 0.5

static bool is_candidate(const struct inquiry *inquiry, const struct tally *tally)
{
    return is_work(inquiry, tally) && places_get(inquiry->places, tally->place).is_own;
}

static uint64_t function_of(const struct inquiry *inquiry, uint32_t frame_id)
{
    struct frame frame = dictionary_frame(&inquiry->profile->dictionary, frame_id);
    return (uint64_t)frame.function << 32 | frame.file;
}

// Seconds by state, of the line or of its whole function.
static double sum_up(const struct inquiry *inquiry, uint32_t frame, bool of_function,
                     double by_state[STATE_COUNT])
{
    double seconds = 0;
    array_each(tally, &inquiry->survey->tallies) {
        uint32_t other = places_get(inquiry->places, tally->place).frame;
        if (is_candidate(inquiry, tally) &&
            (of_function ? function_of(inquiry, other) == function_of(inquiry, frame)
                         : other == frame)) {
            seconds += tally->seconds;
            by_state[tally->state] += tally->seconds;
        }
    }
    return seconds;
}

static const char *advise(struct inquiry *inquiry, struct place place,
                          const double by_state[STATE_COUNT])
{
    enum state most = STATE_PYTHON;
    for (enum state state = STATE_NATIVE; state < STATE_COUNT; state++)
        if (state != STATE_GIL_WAIT && by_state[state] > by_state[most])
            most = state;
    const char *callee = say_string(inquiry, place.callee);
    const char *within = *callee ? say(inquiry, " in %s", callee) : "";
    if (place.activity == ACTIVITY_IMPORTING)
        return "importing; import less, or keep the process for more work";
    switch (most) {
    case STATE_PYTHON:
        return *callee
                   ? say(inquiry, "in %s; call that less often, or on more data at once", callee)
                   : "running Python; vectorise it, cache its result or run it less often";
    case STATE_NATIVE:
        return say(inquiry,
                   "in native code%s; give that less to do, or see inside it with --native",
                   *callee ? say(inquiry, " under %s", callee) : "");
    case STATE_SLEEP:
        return say(inquiry, "asleep%s; shorten the wait, or wait for the event itself", within);
    case STATE_LOCK:
        return say(inquiry,
                   "waiting for a lock or a native pool%s; --native shows what runs "
                   "meanwhile",
                   within);
    default:
        return say(inquiry, "waiting for I/O%s; fetch ahead, cache it, or do several at once",
                   within);
    }
}

static void report(struct inquiry *inquiry, const struct ballot *ballot)
{
    struct winner winner = ballot_winner(ballot, inquiry->places);
    bool of_function = winner.amount < LINE_SHARE * inquiry->work_seconds;
    double by_state[STATE_COUNT] = {0};
    double seconds = sum_up(inquiry, winner.place.frame, of_function, by_state);
    double share = seconds / inquiry->work_seconds;
    if (!is_enough(inquiry, seconds) || (of_function && share < FUNCTION_SHARE))
        return;

    struct finding *finding = finding_add(inquiry, "hotspot", share);
    finding_set_line(inquiry, finding, winner);
    finding->message =
        say(inquiry, "%s takes %.0f%% of the job's time (%s)%s, mostly %s",
            say_line_and_task(inquiry, winner), 100 * share, say_seconds(inquiry, seconds),
            of_function ? " with the rest of its function" : "",
            advise(inquiry, winner.place, by_state));
    finding_add_figure(finding, "seconds", seconds);
    finding_add_figure(finding, "share", share);
    finding_add_lines(inquiry, finding, ballot, "seconds");
}

void find_hotspot(struct inquiry *inquiry)
{
    struct ballot ballot = {0};
    array_each(tally, &inquiry->survey->tallies)
        if (is_candidate(inquiry, tally))
            ballot_add(&ballot, (struct vote){tally->place, tally->group, tally->seconds});
    if (ballot.sum > 0)
        report(inquiry, &ballot);
    ballot_fini(&ballot);
}
