#include "native/perf.h"

#include "common/clock.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RING_SIZE (64 * KIB)
#define MIN_DELAY_NS (10 * MICROSECOND) // the kernel's
#define MAX_DELAY_NS MILLISECOND
#define TRIES_PER_PERF_SAMPLE 4

// The stack follows, and then how much of it is real.
struct perf_sample {
    struct perf_event_header header;
    uint64_t timed_ns;
    uint64_t abi, registers[REGISTER_COUNT];
    uint64_t stack_size;
};

static int open_event(pid_t tid, bool fires_in_kernel)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = MIN_DELAY_NS,
        .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .disabled = true,
        .exclude_kernel = !fires_in_kernel,
        .sample_regs_user = perf_register_mask,
        .sample_stack_user = CAPTURE_SIZE,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static size_t mapping_size(void)
{
    return (size_t)getpagesize() + RING_SIZE;
}

bool perf_probe_open(struct perf_probe *probe, pid_t tid, struct error *error)
{
    int fd = open_event(tid, true);
    if (fd < 0 && (fd = open_event(tid, false)) < 0)
        return FAIL(error, "perf_event_open: %m; set kernel.perf_event_paranoid to 2 or less, and "
                           "in a container grant CAP_PERFMON; or choose --native=ptrace");
    void *ring = mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED) {
        error_format(error, "cannot lock memory for perf: %m; raise the agent's 'ulimit -l'");
        close(fd);
        return false;
    }
    *probe = (struct perf_probe){ring, fd, .delay_ns = MIN_DELAY_NS};
    return true;
}

void perf_probe_close(struct perf_probe *probe)
{
    if (probe->ring) {
        munmap(probe->ring, mapping_size());
        close(probe->fd);
    }
    *probe = (struct perf_probe){0};
}

static void copy_out(const struct perf_probe *probe, uint64_t position, size_t size, void *copy)
{
    const uint8_t *data = (const uint8_t *)probe->ring + probe->ring->data_offset;
    size_t offset = position % RING_SIZE, first = MIN(size, RING_SIZE - offset);
    memcpy(copy, data + offset, first);
    memcpy((uint8_t *)copy + first, data, size - first);
}

// Without privilege, a timer that finds the thread in the kernel tries again, and each try costs
// the thread an interrupt. So a thread that is there often gets a slower timer.
static void note_wait(struct perf_probe *probe, uint64_t wait_ns)
{
    probe->usual_wait_ns = (7 * probe->usual_wait_ns + wait_ns) / 8;
    uint64_t wanted_ns =
        CLAMP(probe->usual_wait_ns / TRIES_PER_PERF_SAMPLE, MIN_DELAY_NS, MAX_DELAY_NS);
    bool is_far = wanted_ns > 2 * probe->delay_ns || 2 * wanted_ns <= probe->delay_ns;
    if (is_far && ioctl(probe->fd, PERF_EVENT_IOC_PERIOD, &wanted_ns) == 0)
        probe->delay_ns = wanted_ns;
}

static void read_perf_sample(const struct perf_probe *probe, const struct perf_sample *perf_sample,
                             uint64_t position, struct capture *capture)
{
    uint64_t real_size = 0;
    registers_from_perf(perf_sample->registers, capture->registers);
    capture->has_all_registers = true;
    if (perf_sample->stack_size)
        copy_out(probe, position + perf_sample->stack_size, sizeof real_size, &real_size);
    capture->size = MIN(real_size, CAPTURE_SIZE);
    copy_out(probe, position, capture->size, capture->stack);
}

bool perf_probe_take(struct perf_probe *probe, struct capture *capture)
{
    if (!probe->is_armed)
        return false;
    bool is_taken = false;
    uint64_t head = __atomic_load_n(&probe->ring->data_head, __ATOMIC_ACQUIRE);
    struct perf_sample perf_sample;
    for (uint64_t tail = probe->ring->data_tail; tail < head; tail += perf_sample.header.size) {
        copy_out(probe, tail, sizeof perf_sample, &perf_sample);
        probe->is_armed &= perf_sample.header.type != PERF_RECORD_SAMPLE;
        if (perf_sample.header.type != PERF_RECORD_SAMPLE ||
            perf_sample.abi != PERF_SAMPLE_REGS_ABI_64)
            continue;
        note_wait(probe, perf_sample.timed_ns - probe->timed_ns);
        probe->timed_ns = perf_sample.timed_ns;
        is_taken = true;
        if (capture)
            read_perf_sample(probe, &perf_sample, tail + sizeof perf_sample, capture);
    }
    __atomic_store_n(&probe->ring->data_tail, head, __ATOMIC_RELEASE);
    return is_taken;
}

// The kernel switches the event off a moment after its sample, which can undo our arming it again.
// So one that has not fired is switched off and on. On with no sample left, it would fire without
// end.
void perf_probe_arm(struct perf_probe *probe)
{
    uint64_t timed_ns;
    if (probe->is_armed)
        ioctl(probe->fd, PERF_EVENT_IOC_DISABLE, 0);
    if (perf_probe_take(probe, NULL) || !probe->is_armed) {
        probe->is_armed = ioctl(probe->fd, PERF_EVENT_IOC_REFRESH, 1) == 0;
        return;
    }
    if (read(probe->fd, &timed_ns, sizeof timed_ns) == sizeof timed_ns)
        note_wait(probe, timed_ns - probe->timed_ns);
    ioctl(probe->fd, PERF_EVENT_IOC_ENABLE, 0);
}
