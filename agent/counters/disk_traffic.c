// /proc/PID/io sums the living threads, those that have ended, and every child that was reaped.
// Only the living can be read apart, at a file each. So they are read only when a child has been
// reaped, and what the rest has grown by is taken for the child's.
#include "counters/disk_traffic.h"

#include "common/text.h"
#include "os/procfs.h"

#include <string.h>

#define MAX_READS 3
#define UNSETTLED UINT64_MAX // for the faults of a process that reaps all the time

static bool read_bytes(pid_t pid, const char *file, int64_t bytes[DISK_DIRECTIONS])
{
    struct buffer text = {0};
    const char *io = procfs_read(pid, file, KIB, &text) ? buffer_text(&text) : "";
    bytes[DISK_READ] = text_number_after(io, "\nread_bytes:");
    bytes[DISK_WRITTEN] = text_number_after(io, "\nwrite_bytes:");
    buffer_fini(&text);
    return bytes[DISK_READ] >= 0 && bytes[DISK_WRITTEN] >= 0;
}

static void measure_ended(struct disk_traffic *traffic)
{
    pid_list tids = {0};
    procfs_list_threads(traffic->pid, &tids);
    memcpy(traffic->ended_bytes, traffic->total_bytes, sizeof traffic->ended_bytes);
    array_each(tid, &tids) {
        char file[32];
        int64_t bytes[DISK_DIRECTIONS];
        snprintf(file, sizeof file, "task/%d/io", *tid);
        bool is_alive = read_bytes(traffic->pid, file, bytes);
        for (int way = 0; is_alive && way < DISK_DIRECTIONS; way++)
            traffic->ended_bytes[way] -= bytes[way];
    }
    array_fini(&tids);
}

static uint64_t count_childrens_faults(pid_t pid)
{
    struct process_stat stat;
    return procfs_stat(pid, &stat) ? stat.children_faults : 0;
}

// Every child has page faults. One may be reaped between two reads, so the bytes count only once
// the faults after them are those from before.
static bool read_totals(struct disk_traffic *traffic)
{
    for (int i = 0; i < MAX_READS; i++) {
        uint64_t faults = traffic->children_faults;
        if (!read_bytes(traffic->pid, "io", traffic->total_bytes))
            return false;
        traffic->children_faults = count_childrens_faults(traffic->pid);
        if (traffic->children_faults == faults)
            return true;
    }
    traffic->children_faults = UNSETTLED;
    return true;
}

void disk_traffic_init(struct disk_traffic *traffic, pid_t pid)
{
    *traffic = (struct disk_traffic){.pid = pid};
    if (read_totals(traffic) &&
        (traffic->total_bytes[DISK_READ] || traffic->total_bytes[DISK_WRITTEN]))
        measure_ended(traffic);
}

bool disk_traffic_update(struct disk_traffic *traffic)
{
    const struct disk_traffic before = *traffic;
    if (!read_totals(traffic)) {
        *traffic = before;
        return false;
    }
    bool has_reaped =
        traffic->children_faults != before.children_faults || traffic->children_faults == UNSETTLED;
    if (has_reaped &&
        memcmp(before.total_bytes, traffic->total_bytes, sizeof before.total_bytes) != 0)
        measure_ended(traffic);
    for (int way = 0; way < DISK_DIRECTIONS; way++) {
        int64_t growth = before.total_bytes[way] < 0
                             ? 0
                             : MAX(traffic->total_bytes[way] - before.total_bytes[way], 0);
        traffic->own_bytes[way] +=
            growth - CLAMP(traffic->ended_bytes[way] - before.ended_bytes[way], 0, growth);
    }
    return true;
}
