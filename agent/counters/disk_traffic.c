// /proc/PID/io sums the living threads, those that have ended, and every child that was reaped.
// Only the living can be read apart, at a file each. So they are read only when a child has been
// reaped, and what the rest has grown by is taken for the child's.
#include "counters/disk_traffic.h"

#include "common/text.h"
#include "os/procfs.h"

#include <string.h>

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

// Every child has page faults. One that is reaped between our two reads has its bytes in the next.
static bool may_have_reaped(struct disk_traffic *traffic)
{
    struct process_stat stat;
    bool had_reaped = traffic->has_just_reaped;
    if (!procfs_stat(traffic->pid, &stat))
        return true;
    traffic->has_just_reaped = stat.children_faults != traffic->children_faults;
    traffic->children_faults = stat.children_faults;
    return had_reaped || traffic->has_just_reaped;
}

void disk_traffic_init(struct disk_traffic *traffic, pid_t pid)
{
    *traffic = (struct disk_traffic){.pid = pid};
    if (read_bytes(pid, "io", traffic->total_bytes) &&
        (traffic->total_bytes[DISK_READ] || traffic->total_bytes[DISK_WRITTEN]))
        measure_ended(traffic);
}

bool disk_traffic_update(struct disk_traffic *traffic)
{
    const struct disk_traffic before = *traffic;
    if (!read_bytes(traffic->pid, "io", traffic->total_bytes)) {
        *traffic = before;
        return false;
    }
    if (memcmp(before.total_bytes, traffic->total_bytes, sizeof before.total_bytes) != 0 &&
        may_have_reaped(traffic))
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
