#include "export/curves.h"

#define GAP_NS (50 * MILLISECOND)

struct curve {
    const char *name;
    int64_t end_ns;
    double value;
};

// A counter would otherwise keep its last value to the end of the run.
static void drop_to_zero(struct curves *curves, uint32_t number)
{
    struct tracks *tracks = curves->tracks;
    struct curve *curve = &curves->all.items[number];
    if (curve->end_ns && curve->value > 0)
        tracks->format->count(tracks->context, tracks_get(tracks, number), curve->end_ns,
                              curve->name, 0);
    curve->end_ns = 0;
}

static void add_level(struct curves *curves, struct track_key key, const char *name,
                      int64_t start_ns, int64_t end_ns, double value)
{
    struct tracks *tracks = curves->tracks;
    start_ns = export_round_up(tracks->options, start_ns);
    end_ns = export_round_up(tracks->options, end_ns);
    if (end_ns <= start_ns)
        return;
    bool is_new;
    uint32_t number = tracks_find(tracks, key, &is_new);
    array_extend_to(&curves->all, number);
    struct curve *curve = &curves->all.items[number];
    if (is_new)
        tracks_name(tracks, number, curve->name = arena_text(&curves->names, name));
    if (start_ns - curve->end_ns > GAP_NS)
        drop_to_zero(curves, number);
    if (!curve->end_ns || value != curve->value)
        tracks->format->count(tracks->context, tracks_get(tracks, number), start_ns, curve->name,
                              value);
    *curve = (struct curve){curve->name, end_ns, value};
}

void curves_add_rss(struct curves *curves, uint32_t process, struct time_range time, struct rss rss)
{
    static const char *const names[] = {"private memory (MiB)", "shared memory (MiB)",
                                        "memory limit (MiB)"};
    const int64_t kib[] = {rss.private_kib, rss.shared_kib, rss.limit_kib};
    uint32_t pid = tracks_pid_of_process(curves->tracks, process);
    for (uint32_t i = 0; i < COUNT_OF(names); i++)
        if (kib[i])
            add_level(curves, (struct track_key){pid, TRACK_COUNTER, {GAUGE_COUNT + i}}, names[i],
                      time.start_ns, time.end_ns, (double)kib[i] / KIB);
}

void curves_add_reading(struct curves *curves, const struct reading *reading)
{
    struct tracks *tracks = curves->tracks;
    const struct unit_style *style = gauge_style(reading->gauge);
    uint32_t pid = reading->process == WHOLE_NODE ? tracks_pid_of_node(tracks, reading->node)
                                                  : tracks_pid_of_process(tracks, reading->process);
    buffer_truncate(&tracks->text, 0);
    profile_label_gauge(tracks->profile, reading->gauge, reading->device, &tracks->text);
    buffer_format(&tracks->text, " (%s)", style->symbol);
    add_level(curves, (struct track_key){pid, TRACK_COUNTER, {reading->gauge, reading->device}},
              buffer_text(&tracks->text), reading->start_ns, reading->end_ns,
              (double)reading->value * style->shown_scale);
}

void curves_conclude(struct curves *curves)
{
    for (uint32_t number = 0; number < curves->all.count; number++)
        drop_to_zero(curves, number);
    array_fini(&curves->all);
    arena_fini(&curves->names);
}
