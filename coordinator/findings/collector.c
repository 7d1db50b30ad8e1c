// The garbage collector, which walks every live object again and again as their number grows.
#include "findings/focus.h"

#include "json/json.h"

#define MIN_SHARE 0.3

static bool is_collecting(const struct analysis *analysis, const struct tally *tally)
{
    return site_of(analysis, tally).is_collecting;
}

void find_collector(struct analysis *analysis)
{
    double elapsed = elapsed_where(analysis, is_collecting);
    struct place place = place_find(analysis, is_collecting);
    if (elapsed < MIN_SHARE * analysis->job_seconds || !is_enough(analysis, elapsed) ||
        place.top.amount <= 0)
        return;
    const char *cost =
        say(analysis, "the garbage collector takes %s", say_share(analysis, elapsed));
    struct finding *leak = finding_of_kind(analysis, "memory");
    if (leak && finding_is_a_problem(leak) && json_field(leak->evidence, "leak_bytes_per_second")) {
        leak->message = say(analysis, "%s; %s, mostly under %s", leak->message, cost,
                            say_line(analysis, place.top.site));
        leak->saving_seconds = elapsed;
        return;
    }
    struct finding *finding = finding_add_problem(analysis, "gc", elapsed);
    const char *inside = finding_set_place(analysis, finding, &place);
    finding->message = say(analysis, "%s, mostly set off by %s%s", cost,
                           say_place_and_caller(analysis, &place), inside);
    finding->as_a_symptom = cost;
    finding_advise(
        analysis, finding,
        "call gc.freeze() once the long-lived objects are made, or raise gc.set_threshold()");
}
