#include "export/lanes.h"

#include <inttypes.h>
#include <string.h>

#define MAX_LANES 1024 // for one thread and kind; past that they overlap
#define MAX_REMEMBERED 4096

struct lane_key {
    uint32_t process, tid, kind, number;
};

struct extent {
    int64_t start_ns, end_ns;
};

struct lane {
    ARRAY(struct extent) outermost; // in order
};

static const struct {
    const char *category, *track;
} kinds[] = {
    [WIRE__EVENT_KIND__SPAN] = {"span", "spans"},
    [WIRE__EVENT_KIND__DASK_TASK] = {"dask.task", "Dask tasks"},
    [WIRE__EVENT_KIND__DASK_TRANSFER] = {"dask.transfer", "Dask transfers"},
    [WIRE__EVENT_KIND__RAY_TASK] = {"ray.task", "Ray tasks"},
    [WIRE__EVENT_KIND__RAY_PHASE] = {"ray.phase", NULL},
    [WIRE__EVENT_KIND__RAY_SUBMISSION] = {"ray.submission", "Ray submissions"},
};

// A span comes after those inside it.
static bool try_lane(struct lane *lane, const struct event *event)
{
    size_t kept = lane->outermost.count;
    const struct extent *items = lane->outermost.items;
    while (event->kind == WIRE__EVENT_KIND__SPAN && kept &&
           items[kept - 1].start_ns >= event->start_ns && items[kept - 1].end_ns <= event->end_ns)
        kept--;
    if (kept && items[kept - 1].end_ns > event->start_ns)
        return false;
    lane->outermost.count = kept;
    array_push(&lane->outermost, (struct extent){event->start_ns, event->end_ns});
    if (lane->outermost.count == MAX_REMEMBERED) { // the older half becomes one
        struct extent *first = lane->outermost.items, *second_half = first + MAX_REMEMBERED / 2;
        first->end_ns = second_half[-1].end_ns;
        memmove(first + 1, second_half, MAX_REMEMBERED / 2 * sizeof *first);
        lane->outermost.count = MAX_REMEMBERED / 2 + 1;
    }
    return true;
}

static uint32_t choose_lane(struct lanes *lanes, const struct event *event)
{
    for (struct lane_key key = {event->process, event->tid, event->kind, 0};; key.number++) {
        uint32_t id = intern_add(&lanes->keys, &key, sizeof key);
        array_extend_to(&lanes->all, id);
        if (event->kind == WIRE__EVENT_KIND__RAY_SUBMISSION || key.number == MAX_LANES ||
            try_lane(&lanes->all.items[id], event))
            return id;
    }
}

void lanes_add(struct lanes *lanes, const struct event *event)
{
    struct trace *trace = lanes->trace;
    bool is_phase = event->kind == WIRE__EVENT_KIND__RAY_PHASE;
    if ((unsigned)event->kind >= COUNT_OF(kinds))
        return;
    lanes->last_task_lane = is_phase ? lanes->last_task_lane : choose_lane(lanes, event);
    trace_begin(trace, 'X', event->process, FIRST_EXTRA_TRACK + lanes->last_task_lane);
    trace_time(trace, "ts", event->start_ns);
    trace_time(trace, "dur", event->end_ns - event->start_ns);
    trace_text(trace, "cat", kinds[event->kind].category);
    trace_text(trace, "name", event->name);
    if (event->link)
        fprintf(trace->stream, ",\"bind_id\":\"0x%" PRIx64 "\",\"flow_%s\":true", event->link,
                event->kind == WIRE__EVENT_KIND__RAY_SUBMISSION ? "out" : "in");
    trace_args(trace, event->details);
    trace_end(trace);
}

void lanes_conclude(struct lanes *lanes)
{
    struct buffer name = {0};
    for (uint32_t id = 0; id < lanes->all.count; id++) {
        const struct lane_key *key = intern_key(&lanes->keys, id);
        buffer_truncate(&name, 0);
        buffer_append_text(&name, kinds[key->kind].track);
        if (key->tid) {
            buffer_append_text(&name, ": ");
            profile_label_tid(lanes->trace->profile, key->process, key->tid, &name);
        }
        if (key->number)
            buffer_format(&name, " (%u)", key->number + 1);
        trace_name_track(lanes->trace, key->process, FIRST_EXTRA_TRACK + id, buffer_text(&name));
        array_fini(&lanes->all.items[id].outermost);
    }
    buffer_fini(&name);
    array_fini(&lanes->all);
    intern_fini(&lanes->keys);
}
