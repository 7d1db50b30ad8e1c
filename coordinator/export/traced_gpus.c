#include "export/traced_gpus.h"

#include "common/parse.h"
#include "query/traces.h"
#include "json/json.h"

#define PIECE_NS MILLISECOND // of a gap, for each of which the host is looked at once
#define ACTIVITIES_LISTED 5

struct device {
    uint32_t process, number;
    int64_t working_ns, computing_ns, idle_ns; // the first includes collectives
    struct map activities;                     // from a string to nanoseconds
};

struct summary {
    struct profile *profile;
    ARRAY(struct device) devices;
    host_moments gaps; // a subject is an index into the devices
};

static void add_gap(struct summary *summary, int64_t start_ns, int64_t end_ns)
{
    struct device *device = array_last(&summary->devices);
    for (int64_t length_ns; start_ns < end_ns; start_ns += length_ns) {
        length_ns = MIN(end_ns - start_ns, PIECE_NS);
        device->idle_ns += length_ns;
        array_push(&summary->gaps,
                   (struct host_moment){device->process, 0, start_ns + length_ns / 2, length_ns,
                                        .subject = summary->devices.count - 1});
    }
}

// How much the range adds to the earlier ones, which reach to `*end_ns`.
static int64_t extend(int64_t *end_ns, struct time_range time)
{
    int64_t added_ns = MAX(time.end_ns - MAX(time.start_ns, *end_ns), 0);
    *end_ns = MAX(*end_ns, time.end_ns);
    return added_ns;
}

static void measure(struct summary *summary, const struct traces *traces)
{
    int64_t working_until_ns = 0, computing_until_ns = 0;
    array_each(work, &traces->work) {
        if (work == traces->work.items || work[-1].process != work->process ||
            work[-1].device != work->device) {
            array_push(&summary->devices, (struct device){work->process, .number = work->device});
            working_until_ns = computing_until_ns = work->time.start_ns;
        }
        if (work->time.start_ns - working_until_ns < MAX_TRACE_PAUSE_NS)
            add_gap(summary, working_until_ns, work->time.start_ns);
        struct device *device = array_last(&summary->devices);
        device->working_ns += extend(&working_until_ns, work->time);
        device->computing_ns += work->is_collective ? 0 : extend(&computing_until_ns, work->time);
    }
}

static void explain_gaps(struct summary *summary)
{
    struct profile *profile = summary->profile;
    struct buffer text = {0};
    traces_explain(profile, &summary->gaps, NULL);
    array_each(gap, &summary->gaps) {
        struct code_site site = code_sites_of_stack(&profile->sites, gap->stack);
        buffer_truncate(&text, 0);
        if (site.is_own)
            dictionary_describe_frame(&profile->dictionary, site.frame, &text);
        else
            buffer_append_text(&text, gap->operator_name ? dictionary_string(&profile->dictionary,
                                                                             gap->operator_name)
                                                         : "[no operator]");
        struct map *activities = &summary->devices.items[gap->subject].activities;
        uint32_t name = dictionary_add_string(&profile->dictionary, buffer_text(&text));
        map_put(activities, name, map_get(activities, name) + gap->amount_ns);
    }
    buffer_fini(&text);
}

static int by_value(const void *a, const void *b)
{
    return COMPARE(((const struct map_entry *)b)->value, ((const struct map_entry *)a)->value);
}

// It spoils the device's map.
static void describe(struct profile *profile, struct device *device, cJSON *object)
{
    const struct profile_process *process = &profile->processes.items[device->process];
    const struct job_member *member = profile_find_member(profile, process->row_id);
    int64_t rank = 0;
    bool has_rank = member && member->rank && parse_integer(member->rank, &rank);
    json_add_number_or_null(object, "rank", (double)rank, has_rank);
    cJSON_AddStringToObject(object, "node", profile->nodes.items[process->node].name);
    cJSON_AddNumberToObject(object, "pid", process->row.pid);
    cJSON_AddNumberToObject(object, "device", device->number);
    cJSON_AddNumberToObject(object, "busy_seconds", seconds_from_ns(device->computing_ns));
    cJSON_AddNumberToObject(object, "collective_seconds",
                            seconds_from_ns(device->working_ns - device->computing_ns));
    cJSON_AddNumberToObject(object, "idle_seconds", seconds_from_ns(device->idle_ns));
    cJSON *list = cJSON_AddArrayToObject(object, "host_while_idle");
    struct map_entry *entries = device->activities.entries;
    array_sort_items(entries, device->activities.capacity, sizeof *entries, by_value);
    for (size_t i = 0; i < MIN(device->activities.count, ACTIVITIES_LISTED); i++) {
        cJSON *activity = json_add_object(list);
        cJSON_AddStringToObject(activity, "name",
                                dictionary_string(&profile->dictionary, entries[i].key));
        cJSON_AddNumberToObject(activity, "seconds", seconds_from_ns((int64_t)entries[i].value));
    }
}

void json_add_traced_gpus(cJSON *object, struct profile *profile)
{
    if (!profile->has_traces)
        return;
    struct summary summary = {.profile = profile};
    struct traces traces;
    traces_init(&traces, profile);
    measure(&summary, &traces);
    traces_fini(&traces);
    explain_gaps(&summary);
    cJSON *list = cJSON_AddArrayToObject(object, "gpus");
    array_each(device, &summary.devices) {
        describe(profile, device, json_add_object(list));
        map_fini(&device->activities);
    }
    array_fini(&summary.devices);
    array_fini(&summary.gaps);
}
