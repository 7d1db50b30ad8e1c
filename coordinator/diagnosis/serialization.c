// Time spent turning objects into bytes, moving them, and turning them back.
#include "diagnosis/rules.h"

#include "common/text.h"
#include "recording/sources.h"

#include <string.h>

#define MIN_SHARE 0.2
#define LINES_READ 16

struct source_search {
    const char *path;
    int64_t text;
};

static void match_source(void *context, const struct source *source)
{
    struct source_search *search = context;
    if (!search->text && text_equal(source->path, search->path))
        search->text = source->text;
}

// pickle is written in C and leaves no frame, so only the line's own text shows a call of it.
static bool calls_pickle(const struct inquiry *inquiry, struct place place)
{
    const struct profile *profile = inquiry->profile;
    struct frame frame = dictionary_frame(&profile->dictionary, place.frame);
    struct source_search search = {.path = dictionary_string(&profile->dictionary, frame.file)};
    struct buffer text = {0};
    recording_read_sources(profile->recording, match_source, &search);
    recording_read_source_text(profile->recording, search.text, &text);
    char *rest = (char *)text.bytes, *line = NULL;
    for (uint32_t number = 0; number < frame.line && (line = strsep(&rest, "\n"));)
        number++;
    if (line)
        line[strcspn(line, "#")] = 0;
    bool does = line && (strstr(line, "pickle.dump") || strstr(line, "pickle.load"));
    buffer_fini(&text);
    return does;
}

static void find_pickling_lines(const struct inquiry *inquiry, struct map *frames)
{
    struct ballot leaves = {0};
    struct winner lines[LINES_READ];
    array_each(tally, &inquiry->survey->tallies) {
        struct place place = places_get(inquiry->places, tally->place);
        if (state_is_running(tally->state) && place.is_own && !place.callee)
            ballot_add(&leaves, (struct vote){tally->place, .amount = tally->seconds});
    }
    for (size_t i = ballot_count(&leaves, inquiry->places, LINES_READ, lines); i-- > 0;)
        if (calls_pickle(inquiry, lines[i].place))
            map_put(frames, lines[i].place.frame, true);
    ballot_fini(&leaves);
}

static void report(struct inquiry *inquiry, const struct ballot *all, const struct ballot *own,
                   double share)
{
    // The job's own line says more than a framework's, unless it is only a small part.
    const struct ballot *ballot = own->sum > all->sum / 5 ? own : all;
    struct winner winner = ballot_winner(ballot, inquiry->places);
    struct finding *finding = finding_add(inquiry, "serialization", WEIGHT_OF_CAUSE + share);
    finding_set_line(inquiry, finding, winner);
    finding->message =
        say(inquiry,
            "pickling and moving data take %.0f%% of the job's time (%s), %s of it in "
            "%s; send large data once and by reference, as arrays and not as many "
            "small objects, or load it inside the task",
            100 * share, say_seconds(inquiry, all->sum), say_seconds(inquiry, winner.amount),
            say_line_and_task(inquiry, winner));
    finding_add_figure(finding, "seconds", all->sum);
    finding_add_figure(finding, "share", share);
    finding_add_lines(inquiry, finding, all, "seconds");
}

void find_serialization(struct inquiry *inquiry)
{
    struct map pickling = {0};
    struct ballot all = {0}, own = {0};
    double whole_seconds = inquiry->work_seconds;
    find_pickling_lines(inquiry, &pickling);
    array_each(tally, &inquiry->survey->tallies) {
        struct place place = places_get(inquiry->places, tally->place);
        whole_seconds +=
            state_is_running(tally->state) && !is_work(inquiry, tally) ? tally->seconds : 0;
        if (!state_is_running(tally->state) ||
            (place.activity != ACTIVITY_SERIALIZING && !map_get(&pickling, place.frame)))
            continue;
        struct vote vote = {tally->place, tally->group, tally->seconds};
        ballot_add(&all, vote);
        if (place.is_own)
            ballot_add(&own, vote);
    }
    // An idle cluster does nothing but send heartbeats.
    if (is_enough(inquiry, all.sum) && all.sum >= MIN_SHARE * whole_seconds &&
        all.sum >= MIN_SHARE * stretch_seconds(inquiry->coverage->whole))
        report(inquiry, &all, &own, all.sum / whole_seconds);
    ballot_fini(&all);
    ballot_fini(&own);
    map_fini(&pickling);
}
