#include "export/lanes.h"

#include "facts/event_kinds.h"

#include <string.h>

#define MAX_LANES 1024 // for one thread and kind; past that they overlap
#define MAX_REMEMBERED 4096

struct lane {
    ARRAY(struct time_range) outermost; // in order
};

// A span comes after those inside it.
static bool try_lane(struct lane *lane, const struct event *event)
{
    size_t kept = lane->outermost.count;
    const struct time_range *items = lane->outermost.items;
    while (event->kind == WIRE__EVENT_KIND__SPAN && kept &&
           items[kept - 1].start_ns >= event->start_ns && items[kept - 1].end_ns <= event->end_ns)
        kept--;
    if (kept && items[kept - 1].end_ns > event->start_ns)
        return false;
    lane->outermost.count = kept;
    array_push(&lane->outermost, (struct time_range){event->start_ns, event->end_ns});
    if (lane->outermost.count == MAX_REMEMBERED) { // the older half becomes one
        struct time_range *first = lane->outermost.items, *second_half = first + MAX_REMEMBERED / 2;
        first->end_ns = second_half[-1].end_ns;
        memmove(first + 1, second_half, MAX_REMEMBERED / 2 * sizeof *first);
        lane->outermost.count = MAX_REMEMBERED / 2 + 1;
    }
    return true;
}

static void name_lane(struct tracks *tracks, uint32_t id, const struct event *event,
                      uint32_t number)
{
    struct buffer *name = &tracks->text;
    buffer_truncate(name, 0);
    buffer_append_text(name, event_kind(event->kind)->track);
    if (event_kind(event->kind)->is_of_a_stream) {
        buffer_format(name, ": stream %u", event->tid);
    } else if (event->tid) {
        buffer_append_text(name, ": ");
        profile_label_tid(tracks->profile, event->process, event->tid, name);
    }
    if (number)
        buffer_format(name, " (%u)", number + 1);
    tracks_name(tracks, id, buffer_text(name));
}

static uint32_t choose_lane(struct lanes *lanes, const struct event *event)
{
    uint32_t pid = tracks_pid_of_process(lanes->tracks, event->process);
    for (uint32_t number = 0;; number++) {
        bool is_new;
        uint32_t id = tracks_find(
            lanes->tracks, (struct track_key){pid, TRACK_EVENTS, {event->tid, event->kind, number}},
            &is_new);
        array_extend_to(&lanes->all, id);
        if (is_new)
            name_lane(lanes->tracks, id, event, number);
        if (event_kind(event->kind)->needs_no_lanes || number == MAX_LANES ||
            try_lane(&lanes->all.items[id], event))
            return id;
    }
}

void lanes_add(struct lanes *lanes, const struct event *event)
{
    struct tracks *tracks = lanes->tracks;
    if (!event_kind(event->kind)->category)
        return;
    if (event_kind(event->kind)->track)
        lanes->last_task_lane = choose_lane(lanes, event);
    struct slice slice = {event_kind(event->kind)->category, event->name, .details = event->details,
                          .link = event->link,
                          .starts_link = event->kind == WIRE__EVENT_KIND__RAY_SUBMISSION};
    tracks->format->whole(tracks->context, tracks_get(tracks, lanes->last_task_lane),
                          event->start_ns, event->end_ns, &slice);
}

void lanes_fini(struct lanes *lanes)
{
    array_each(lane, &lanes->all)
        array_fini(&lane->outermost);
    array_fini(&lanes->all);
}
