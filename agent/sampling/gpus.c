#include "sampling/gpus.h"

#include "common/text.h"
#include "discovery/inventory.h"
#include "sampling/target.h"

#include <unistd.h>

#define FIRST_PID_NAMESPACE 0xeffffffc // the same on every machine
#define MATCH_INTERVAL_NS (2 * SECOND)
#define SEARCH_INTERVAL_NS MINUTE
#define CHECK_INTERVAL_NS (3 * SECOND)
#define STALL_NS (5 * SECOND)
#define NOT_OURS UINT64_MAX

void gpus_start(struct gpus *gpus, bool are_shared, struct recorder *recorder)
{
    gpus->are_shared = are_shared;
    gpus->next_check_ns = 1; // at once
    bool expected = gpus->are_expected = devices_count_gpus();
    gpus->next_search_ns = clock_now_ns(recorder->clock) + SEARCH_INTERVAL_NS;
    gpus->watch = gpu_watch_create(expected);
    gpus->trusts_pids = procfs_pid_namespace(getpid()) == FIRST_PID_NAMESPACE || !expected;
    if (!gpus->watch && expected)
        attachments_notice(&recorder->attachments,
                           "cannot read its GPUs: libnvidia-ml.so.1 is not on the agent's "
                           "library path; a container needs the 'utility' driver capability");
}

void gpus_stop(struct gpus *gpus)
{
    gpu_watch_destroy(gpus->watch);
    gpu_poll_fini(&gpus->poll);
    map_fini(&gpus->pids);
    *gpus = (struct gpus){0};
}

static const struct program *find_program(const struct discovery *discovery, uint64_t pid)
{
    const struct process *process = map_get_pointer(&discovery->by_pid, pid);
    return process ? process->program : NULL;
}

// In a container the driver may give the host's pids, in some of its answers or in all, and nothing
// there translates them. So one of ours counts only if it has a GPU open, and an unknown one only
// if there is no other, and one process left that it can be.
static void match_in_container(struct gpus *gpus, const struct discovery *discovery,
                               Wire__Gauge gauge, struct recorder *recorder)
{
    struct map unclaimed = {0}, unknown = {0};
    uint32_t last_unknown = 0;
    pid_t last_unclaimed = 0;
    array_each(program, &discovery->programs)
        if (devices_has_gpu_open((*program)->pid))
            map_put(&unclaimed, (*program)->pid, true);
    array_each(found, &gpus->poll.readings) {
        if (!found->pid || found->reading.gauge != gauge ||
            map_get(&gpus->pids, found->pid) == found->pid)
            continue;
        bool is_ours = map_get(&unclaimed, found->pid);
        map_put(&gpus->pids, found->pid, is_ours ? found->pid : NOT_OURS);
        if (!is_ours)
            map_put(&unknown, last_unknown = found->pid, true);
    }
    array_each(found, &gpus->poll.readings)
        if (found->reading.gauge == gauge)
            map_remove(&unclaimed, found->pid);
    array_each(program, &discovery->programs)
        last_unclaimed = map_get(&unclaimed, (*program)->pid) ? (*program)->pid : last_unclaimed;
    if (unknown.count == 1 && unclaimed.count == 1)
        map_put(&gpus->pids, last_unknown, last_unclaimed);
    else if (unknown.count && unclaimed.count)
        attachments_notice(&recorder->attachments,
                           "cannot tell which process uses a GPU, since the driver gives the "
                           "host's pids; run the agent in the host's PID namespace");
    map_fini(&unclaimed);
    map_fini(&unknown);
}

static void match(struct gpus *gpus, const struct discovery *discovery, struct recorder *recorder,
                  int64_t now_ns)
{
    bool has_news = false, has_any = false;
    array_each(found, &gpus->poll.readings) {
        has_any |= found->pid != 0;
        has_news |= found->pid && !map_get(&gpus->pids, found->pid);
    }
    if (!has_news && (!has_any || now_ns - gpus->matched_ns < MATCH_INTERVAL_NS))
        return;
    gpus->matched_ns = now_ns;
    map_clear(&gpus->pids);
    match_in_container(gpus, discovery, WIRE__GAUGE__GPU_USE, recorder);
    match_in_container(gpus, discovery, WIRE__GAUGE__GPU_MEMORY, recorder);
}

// Under MPS the driver gives all clients' use to their server.
static void add_use_by_other(const struct gpus *gpus, const struct gpu_reading *found,
                             struct recorder *recorder)
{
    struct process_stat stat;
    struct labels device = {0};
    bool is_known = gpus->trusts_pids && procfs_stat((pid_t)found->pid, &stat);
    char user[96];
    snprintf(user, sizeof user, "%s (pid %u)",
             !is_known                                        ? "a process that cannot be placed"
             : text_starts_with(stat.name, "nvidia-cuda-mps") ? "the MPS server, for its clients"
                                                              : "a process that is not sampled",
             found->pid);
    labels_set_all(&device, found->device);
    labels_set(&device, "user", user);
    struct reading reading = found->reading;
    reading.gauge = WIRE__GAUGE__GPU_USE_BY_OTHERS;
    reading.process = WHOLE_NODE;
    reading.device = dictionary_add_string(&recorder->encoder.dictionary, device.text);
    encoder_add_reading(&recorder->encoder, &reading);
}

// On Kubernetes the driver is often installed after the agent has started.
static void search_again(struct gpus *gpus, struct recorder *recorder, int64_t now_ns)
{
    if (!gpus->next_search_ns || now_ns < gpus->next_search_ns ||
        (gpus->watch && gpus->are_expected))
        return;
    gpus->next_search_ns = now_ns + SEARCH_INTERVAL_NS;
    if (devices_count_gpus()) {
        bool are_shared = gpus->are_shared;
        gpus_stop(gpus);
        gpus_start(gpus, are_shared, recorder);
    }
}

// Our container may lack a GPU's file, or have the file and be denied the device.
static void check_for_unseen(struct gpus *gpus, const struct discovery *discovery,
                             struct recorder *recorder, int64_t now_ns)
{
    if (!gpus->next_check_ns || now_ns < gpus->next_check_ns)
        return;
    gpus->next_check_ns = now_ns + CHECK_INTERVAL_NS;
    struct gpu_set seen =
        gpu_set_count(&gpus->answering) ? gpus->answering : devices_list_gpus(getpid());
    array_each(program, &discovery->programs) {
        if (gpu_set_has_all(&seen, &(*program)->gpus))
            continue;
        struct gpu_set used = devices_list_open_gpus((*program)->pid);
        if (gpu_set_has_all(&seen, &used))
            continue;
        attachments_notice(&recorder->attachments,
                           "cannot see a GPU that a job uses; run the agent's container under "
                           "NVIDIA's runtime, with NVIDIA_VISIBLE_DEVICES=all and "
                           "NVIDIA_DRIVER_CAPABILITIES=utility");
        gpus->next_check_ns = 0;
        return;
    }
}

// A sidecar can be shown all of the node's GPUs or none, and not just its pod's.
static void keep_jobs_gpus(struct gpus *gpus, const struct discovery *discovery)
{
    struct gpu_set ours = inventory_list_gpus(discovery);
    size_t kept = 0;
    array_each(found, &gpus->poll.readings)
        if (gpu_set_has(&ours, found->minor))
            gpus->poll.readings.items[kept++] = *found;
    gpus->poll.readings.count = kept;
    kept = 0;
    array_each(trouble, &gpus->poll.troubles)
        if (trouble->minor == UINT_MAX || gpu_set_has(&ours, trouble->minor))
            gpus->poll.troubles.items[kept++] = *trouble;
    gpus->poll.troubles.count = kept;
}

void gpus_collect(struct gpus *gpus, const struct discovery *discovery, struct recorder *recorder,
                  int64_t now_ns)
{
    search_again(gpus, recorder, now_ns);
    check_for_unseen(gpus, discovery, recorder, now_ns);
    if (!gpus->watch)
        return;
    gpu_watch_take(gpus->watch, &gpus->poll);
    array_each(found, &gpus->poll.readings)
        gpu_set_add(&gpus->answering, found->minor);
    if (gpus->are_shared)
        keep_jobs_gpus(gpus, discovery);
    array_each(trouble, &gpus->poll.troubles)
        attachments_notice(&recorder->attachments, "%s", trouble->error.text);
    if (gpu_watch_stalled_ns(gpus->watch, now_ns) > STALL_NS)
        attachments_notice(&recorder->attachments,
                           "has gaps in its GPUs' counters, since the driver hung");
    if (!gpus->trusts_pids)
        match(gpus, discovery, recorder, now_ns);

    array_each(found, &gpus->poll.readings) {
        struct reading reading = found->reading;
        const struct program *program = find_program(
            discovery, gpus->trusts_pids ? found->pid : map_get(&gpus->pids, found->pid));
        reading.process = WHOLE_NODE;
        reading.device = dictionary_add_string(&recorder->encoder.dictionary, found->device);
        if (!found->pid)
            encoder_add_reading(&recorder->encoder, &reading);
        else if (program && program->target)
            target_add_gpu_reading(program->target, reading);
        else if (reading.gauge == WIRE__GAUGE__GPU_USE)
            add_use_by_other(gpus, found, recorder);
    }
}
