#include "counters/process_counters.h"

#include "os/procfs.h"

#include <sched.h>
#include <unistd.h>

#define QUOTA_INTERVAL_NS (10 * SECOND)

static void add_rate(struct counter_delta *counter_delta, int64_t count, int64_t now_ns,
                     double divisor, struct reading reading, struct encoder *encoder)
{
    if (counter_delta_read(counter_delta, count, now_ns, divisor, &reading) && reading.value)
        encoder_add_reading(encoder, &reading);
}

static int64_t find_allowance(const struct process_counters *counters)
{
    cpu_set_t cores;
    int64_t quota = counters->quota.millicores;
    if (sched_getaffinity(counters->pid, sizeof cores, &cores) != 0 ||
        CPU_COUNT(&cores) >= sysconf(_SC_NPROCESSORS_ONLN))
        return quota;
    return MIN((int64_t)CPU_COUNT(&cores) * PER_MILLE, quota ? quota : INT64_MAX);
}

// The share of the scheduler's periods in which its cgroup ran out of quota.
static void read_throttling(struct process_counters *counters, int64_t now_ns, uint32_t row,
                            struct encoder *encoder)
{
    struct throttling before = counters->throttling;
    if (now_ns >= counters->next_quota_ns) {
        size_t level = counters->quota.level;
        counters->quota = cgroup_find_cpu_quota(&counters->cgroup);
        counters->millicores = find_allowance(counters);
        counters->next_quota_ns = now_ns + QUOTA_INTERVAL_NS;
        before.periods = level == counters->quota.level ? before.periods : 0;
    }
    counters->throttling = cgroup_read_throttling(&counters->cgroup, counters->quota);
    int64_t periods = counters->throttling.periods - before.periods;
    int64_t throttled = counters->throttling.throttled - before.throttled;
    if (before.periods > 0 && periods > 0)
        encoder_add_reading(
            encoder,
            &(struct reading){WIRE__GAUGE__THROTTLED, 0, row, EMPTY_STRING, counters->read_ns,
                              now_ns, .value = CLAMP(throttled, 0, periods) * PER_MILLE / periods});
}

// The first time adds nothing, so it needs no encoder.
static void read_all(struct process_counters *counters, int64_t now_ns, uint32_t row,
                     struct encoder *encoder)
{
    read_throttling(counters, now_ns, row, encoder);
    add_rate(&counters->cpu, procfs_cpu_ns(counters->pid), now_ns, (double)SECOND / PER_MILLE,
             (struct reading){WIRE__GAUGE__CPU, .process = row, .limit = counters->millicores},
             encoder);

    bool is_known = disk_traffic_update(&counters->disk);
    const int64_t *bytes = counters->disk.own_bytes;
    add_rate(&counters->read, is_known ? bytes[DISK_READ] : UNCOUNTED, now_ns, KIB,
             (struct reading){WIRE__GAUGE__DISK_READ, .process = row}, encoder);
    add_rate(&counters->written, is_known ? bytes[DISK_WRITTEN] : UNCOUNTED, now_ns, KIB,
             (struct reading){WIRE__GAUGE__DISK_WRITE, .process = row}, encoder);
    counters->read_ns = now_ns;
}

void process_counters_init(struct process_counters *counters, pid_t pid,
                           const struct process_counters *parents, int64_t now_ns)
{
    *counters = (struct process_counters){.pid = pid};
    if (parents) {
        counters->cgroup = cgroup_copy(&parents->cgroup);
        counters->quota = parents->quota;
        counters->millicores = parents->millicores;
        counters->next_quota_ns = parents->next_quota_ns;
    } else {
        cgroup_init(&counters->cgroup, pid, "cpu");
    }
    disk_traffic_init(&counters->disk, pid);
    read_all(counters, now_ns, 0, NULL);
}

void process_counters_fini(struct process_counters *counters)
{
    cgroup_fini(&counters->cgroup);
}

void process_counters_read(struct process_counters *counters, int64_t cpu_ns, int64_t now_ns,
                           uint32_t row, struct encoder *encoder)
{
    if (cpu_ns > counters->cpu.count) {
        read_all(counters, now_ns, row, encoder);
        return;
    }
    struct counter_delta *all[] = {&counters->cpu, &counters->read, &counters->written};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i]->read_ns = all[i]->read_ns ? now_ns : 0;
    counters->read_ns = now_ns;
}
