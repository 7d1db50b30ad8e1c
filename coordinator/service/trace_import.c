#include "service/trace_import.h"

#include "codec/encoder.h"
#include "common/file.h"
#include "common/text.h"
#include "query/query.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <string.h>

#define SEGMENT_SIZE (6 * MIB) // of events, before compression
#define STEP_PREFIX "ProfilerStep#"

struct import {
    struct recording *recording;
    const struct run *run;
    struct torch_trace *trace;
    struct agent_row agent;
    int64_t real_offset_ns; // from the node's monotonic clock
    bool is_sampled;        // so that its steps are known already

    Wire__Inventory__Entry process;
    struct arena texts;
    struct encoder encoder;
};

bool trace_import_open(const char *path, struct torch_trace **trace, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    *trace = fd < 0 ? NULL : torch_trace_create(fd);
    if (!*trace)
        return FAIL(error, "cannot read %s: %m", path);
    enum trace_status status;
    while ((status = torch_trace_read(*trace, &(struct event){0}, error)) == TRACE_BUSY) {
    }
    return status == TRACE_SURVEYED || FAIL(error, "cannot import %s: %s", path, error->text);
}

static void add_agent(struct import *import, int64_t node, const char *boot_id)
{
    uint64_t instance;
    randombytes_buf(&instance, sizeof instance);
    recording_add_agent(import->recording, node, instance, boot_id, &import->agent);
}

// Ranks in containers may all have one pid, and none the one that their agent sees.
static const struct profile_process *find_sampled(struct profile *profile,
                                                  const struct torch_trace *trace)
{
    int64_t origin_ns = profile->run.started_real_ns;
    struct time_range time = {trace->start_ns - origin_ns, trace->end_ns - origin_ns + 1};
    const struct profile_process *best = NULL;
    int best_score = 0;
    profile_load_totals(profile);
    array_each(process, &profile->processes) {
        const struct job_member *member = profile_find_member(profile, process->row_id);
        bool can_differ = member && member->rank && trace->rank >= 0;
        bool has_rank = can_differ && strtoll(member->rank, NULL, 10) == trace->rank;
        int score = 4 * (process->row.pid == trace->pid) + 2 * has_rank;
        score += score && text_equal(profile->nodes.items[process->node].host, trace->host);
        if (score > best_score && (has_rank || !can_differ) && process->seen.end_ns &&
            time_range_overlaps(time, process->seen)) {
            best = process;
            best_score = score;
        }
    }
    return best;
}

static char *keep(struct import *import, const struct profile *profile, uint32_t string)
{
    return arena_text(&import->texts, dictionary_string(&profile->dictionary, string));
}

// Its times are then placed as the node's samples were.
static void borrow_clock(struct import *import, int64_t node)
{
    segment_rows segments = {0};
    clock_probes probes = {0};
    const struct segment_row *nearest = NULL;
    recording_read_segments(import->recording, node, &segments);
    array_each(segment, &segments)
        if (segment->samples &&
            (!nearest || segment->start_ns + segment->real_offset_ns <= import->trace->start_ns))
            nearest = segment;
    if (nearest) {
        import->real_offset_ns = nearest->real_offset_ns;
        recording_read_probes(import->recording, nearest, &probes);
    }
    array_each(probe, &probes)
        recording_add_probe(import->recording, &import->agent, *probe);
    array_fini(&segments);
    array_fini(&probes);
}

static void join_process(struct import *import, const struct profile *profile,
                         const struct profile_process *process)
{
    int64_t node = profile->nodes.items[process->node].id;
    struct process_row row = process->row;
    import->process.pid_namespace = row.pid_namespace;
    import->process.start_ticks = row.start_ticks;
    import->process.pid = row.pid;
    import->process.role = row.role;
    import->process.title = keep(import, profile, row.title);
    import->process.python = keep(import, profile, row.python);
    import->process.labels = keep(import, profile, row.labels);
    import->process.command = keep(import, profile, row.command);
    import->is_sampled = true;
    add_agent(import, node, "");
    borrow_clock(import, node);
}

static void add_process(struct import *import, const struct profile *profile, const char *path)
{
    const struct torch_trace *trace = import->trace;
    char *name = arena_format(&import->texts, "%.200s", path_basename(path));
    text_make_printable(name);
    struct node_row node = {
        .name = name, name, "", trace->host, .is_flushed = true, .is_sampled = true};
    array_each(other, &profile->nodes)
        if (text_equal(other->name, name))
            node.name = arena_format(&import->texts, "%s#%zu", name, profile->nodes.count + 1);
    recording_put_node(import->recording, &node);
    add_agent(import, node.id, node.name);

    struct labels labels = {0};
    labels_set(&labels, LABEL_JOB, "traces");
    if (trace->rank >= 0)
        labels_set(&labels, "torch.rank", arena_format(&import->texts, "%" PRId64, trace->rank));
    import->process.pid = CLAMP(trace->pid, 1, INT32_MAX);
    import->process.start_ticks = 1;
    import->process.role = trace->rank >= 0 ? WIRE__ROLE__RANK : WIRE__ROLE__PYTHON;
    import->process.labels = arena_text(&import->texts, labels.text);
    Wire__Inventory inventory = WIRE__INVENTORY__INIT;
    inventory.entries = &(Wire__Inventory__Entry *){&import->process};
    inventory.n_entries = 1;
    recording_put_inventory(import->recording, &import->agent, &inventory, false);
}

static void begin_segment(struct import *import)
{
    const Wire__Inventory__Entry *process = &import->process;
    struct dictionary *dictionary = &import->encoder.dictionary;
    encoder_init(&import->encoder, MAX(import->trace->start_ns - import->real_offset_ns, 0),
                 import->run->nominal_period_ns);
    struct process_row row = {process->pid_namespace, process->start_ticks, process->pid,
                              .role = process->role};
    row.title = dictionary_add_string(dictionary, process->title);
    row.python = dictionary_add_string(dictionary, process->python);
    row.labels = dictionary_add_string(dictionary, process->labels);
    row.command = dictionary_add_string(dictionary, process->command);
    dictionary_add_process(dictionary, row);
}

// It has no length, since nothing was sampled in it.
static bool end_segment(struct import *import, struct error *error)
{
    struct buffer batch = {0};
    Wire__Tally tally = WIRE__TALLY__INIT;
    Wire__Delivery delivery = WIRE__DELIVERY__INIT;
    tally.events = import->encoder.events.count;
    encoder_flush(&import->encoder, &batch);
    delivery.sequence = delivery.segment = import->agent.sequence + 1;
    delivery.start_ns = delivery.end_ns = import->encoder.start_ns;
    delivery.real_end_ns = delivery.end_ns + import->real_offset_ns;
    delivery.period_ns = import->encoder.period_ns;
    delivery.tally = &tally;
    delivery.batch = (ProtobufCBinaryData){batch.size, batch.bytes};
    delivery.notices = &(char *){(char *)TRACE_NOTICE};
    delivery.n_notices = 1;
    recording_add_batch(import->recording, &import->agent, &delivery);
    recording_close_segment(import->recording, &import->agent);
    buffer_fini(&batch);
    encoder_fini(&import->encoder);
    return recording_commit(import->recording, import->run->length_ns, error) != COMMIT_FAILED;
}

static void add_event(struct import *import, struct event event)
{
    event.start_ns = MAX(event.start_ns - import->real_offset_ns, 0);
    event.end_ns = MAX(event.end_ns - import->real_offset_ns, 0);
    encoder_add_event(&import->encoder, &event);
    if (import->is_sampled || !text_starts_with(event.name, STEP_PREFIX))
        return;
    char name[32];
    snprintf(name, sizeof name, "step %lu", strtoul(event.name + strlen(STEP_PREFIX), NULL, 10));
    event.kind = WIRE__EVENT_KIND__STEP;
    event.name = name;
    encoder_add_event(&import->encoder, &event);
}

static bool add_events(struct import *import, struct error *error)
{
    struct event event;
    enum trace_status status;
    begin_segment(import);
    while ((status = torch_trace_read(import->trace, &event, error)) < TRACE_ENDED) {
        if (status == TRACE_EVENT)
            add_event(import, event);
        if (import->encoder.size < SEGMENT_SIZE)
            continue;
        if (!end_segment(import, error))
            return false;
        begin_segment(import);
    }
    return end_segment(import, error) && status == TRACE_ENDED;
}

bool trace_import(struct recording *recording, const struct run *run, const char *path,
                  struct torch_trace *trace, struct error *error)
{
    struct import import = {recording, run, trace, .process = WIRE__INVENTORY__ENTRY__INIT};
    struct profile profile;
    bool is_open = profile_init(&profile, recording, SELECT_EVERYTHING, error);
    // Earlier traces would be read only to find no sample in them.
    array_each(node, &profile.nodes)
        if (node->counts.samples)
            array_push(&profile.selection.nodes, node->name);
    const struct profile_process *process =
        is_open && profile.selection.nodes.count ? find_sampled(&profile, trace) : NULL;
    if (process)
        join_process(&import, &profile, process);
    else if (is_open)
        add_process(&import, &profile, path);
    array_fini(&profile.selection.nodes);
    profile_fini(&profile);
    bool is_done = is_open && (add_events(&import, error) ||
                               FAIL(error, "cannot import %s: %s", path, error->text));
    arena_fini(&import.texts);
    return is_done;
}
