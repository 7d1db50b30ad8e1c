#include "counters/node_counters.h"

#include "common/file.h"
#include "common/text.h"
#include "counters/cgroup.h"

#include <string.h>
#include <unistd.h>

#define MAX_INTERFACES_KNOWN 4096

struct round {
    struct node_counters *counters;
    int64_t now_ns;
    struct encoder *encoder;
};

struct traffic {
    int64_t in_bytes, out_bytes;
    bool is_there;
};

void node_counters_fini(struct node_counters *counters)
{
    map_fini(&counters->is_physical);
    buffer_fini(&counters->text);
    *counters = (struct node_counters){0};
}

static const char *read_text(const struct round *round, const char *path, size_t limit)
{
    return file_read(path, limit, &round->counters->text) ? buffer_text(&round->counters->text)
                                                          : "";
}

static void add_rate(const struct round *round, Wire__Gauge gauge, int64_t count, double divisor,
                     int64_t limit)
{
    struct reading reading = {gauge, .process = WHOLE_NODE, .limit = limit};
    if (!counter_delta_read(&round->counters->counter_deltas[gauge], count, round->now_ns, divisor,
                            &reading))
        return;
    // The kernel counts in steps, so a full load can seem a little more.
    if (limit || gauges[gauge].unit == UNIT_SHARE)
        reading.value = MIN(reading.value, limit ? limit : PER_MILLE);
    encoder_add_reading(round->encoder, &reading);
}

static void read_cpu(const struct round *round)
{
    enum {
        USER,
        NICE,
        SYSTEM,
        INTERRUPTS = 5,
        SOFT_INTERRUPTS,
        END
    };
    int64_t ticks[END];
    char *next = (char *)read_text(round, "/proc/stat", 256);
    if (!text_starts_with(next, "cpu "))
        return;
    next += strlen("cpu ");
    for (size_t i = 0; i < END; i++)
        ticks[i] = strtoll(next, &next, 10);
    add_rate(round, WIRE__GAUGE__CPU,
             ticks[USER] + ticks[NICE] + ticks[SYSTEM] + ticks[INTERRUPTS] + ticks[SOFT_INTERRUPTS],
             (double)sysconf(_SC_CLK_TCK) / PER_MILLE, sysconf(_SC_NPROCESSORS_ONLN) * PER_MILLE);
}

static void read_memory(const struct round *round)
{
    struct machine_memory memory = machine_read_memory();
    int64_t total_kib = memory.total_kib, available_kib = memory.available_kib;
    if (round->counters->read_ns && available_kib >= 0 && total_kib >= available_kib)
        encoder_add_reading(round->encoder,
                            &(struct reading){WIRE__GAUGE__MEMORY, 0, WHOLE_NODE, EMPTY_STRING,
                                              round->counters->read_ns, round->now_ns,
                                              total_kib - available_kib, .limit = total_kib});
}

static bool is_physical(struct node_counters *counters, const char *interface)
{
    uint64_t key = hash_bytes(0, interface, strlen(interface));
    if (!map_get(&counters->is_physical, key)) {
        char path[64];
        if (counters->is_physical.count == MAX_INTERFACES_KNOWN)
            map_clear(&counters->is_physical);
        snprintf(path, sizeof path, "/sys/class/net/%s/device", interface);
        map_put(&counters->is_physical, key, 1 + (access(path, F_OK) == 0));
    }
    return map_get(&counters->is_physical, key) - 1;
}

// A host's bridges, bonds and containers' cables carry the same bytes again. A container has only
// its cable.
static void read_network(const struct round *round)
{
    struct traffic loopback = {0}, physical = {0}, virtual = {0};
    const char *line = read_text(round, "/proc/net/dev", MIB);
    while ((line = strchr(line, '\n'))) {
        char name[32], in[24], out[24];
        if (sscanf(++line, " %31[^:\n]: %23s %*s %*s %*s %*s %*s %*s %*s %23s", name, in, out) != 3)
            continue;
        struct traffic *sum = text_equal(name, "lo")               ? &loopback
                              : is_physical(round->counters, name) ? &physical
                                                                   : &virtual;
        *sum = (struct traffic){sum->in_bytes + strtoll(in, NULL, 10),
                                sum->out_bytes + strtoll(out, NULL, 10), true};
    }
    const struct traffic *outside = physical.is_there ? &physical : &virtual;
    add_rate(round, WIRE__GAUGE__NETWORK_IN, outside->in_bytes, KIB, 0);
    add_rate(round, WIRE__GAUGE__NETWORK_OUT, outside->out_bytes, KIB, 0);
    add_rate(round, WIRE__GAUGE__LOOPBACK, loopback.in_bytes, KIB, 0);
}

static void read_pressure(const struct round *round, Wire__Gauge gauge, const char *path)
{
    int64_t stalled_us = text_number_after(read_text(round, path, 128), "total=");
    add_rate(round, gauge, stalled_us, (double)SECOND / MICROSECOND / PER_MILLE, 0);
}

void node_counters_read(struct node_counters *counters, int64_t now_ns, struct encoder *encoder)
{
    const struct round round = {counters, now_ns, encoder};
    read_cpu(&round);
    read_memory(&round);
    read_network(&round);
    // In KiB, and once each, however many layers a disk has.
    const char *paging = read_text(&round, "/proc/vmstat", 4 * KIB - 1);
    add_rate(&round, WIRE__GAUGE__DISK_READ, text_number_after(paging, "\npgpgin "), 1, 0);
    add_rate(&round, WIRE__GAUGE__DISK_WRITE, text_number_after(paging, "\npgpgout "), 1, 0);
    read_pressure(&round, WIRE__GAUGE__CPU_PRESSURE, "/proc/pressure/cpu");
    read_pressure(&round, WIRE__GAUGE__MEMORY_PRESSURE, "/proc/pressure/memory");
    read_pressure(&round, WIRE__GAUGE__IO_PRESSURE, "/proc/pressure/io");
    counters->read_ns = now_ns;
}
