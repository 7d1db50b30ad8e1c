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
    int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, 0);
    if (fd >= 0)
        ioctl(fd, FIOCLEX); // the flag for that needs Linux 3.14
    return fd;
}

static size_t mapping_size(void)
{
    return (size_t)getpagesize() + RING_SIZE;
}

bool perf_timer_open(struct perf_timer *timer, pid_t tid, struct error *error)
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
    *timer = (struct perf_timer){ring, fd, .delay_ns = MIN_DELAY_NS};
    return true;
}

void perf_timer_close(struct perf_timer *timer)
{
    if (timer->ring) {
        munmap(timer->ring, mapping_size());
        close(timer->fd);
    }
    *timer = (struct perf_timer){0};
}

static void copy_out(const struct perf_timer *timer, uint64_t position, size_t size, void *copy)
{
    const uint8_t *data = (const uint8_t *)timer->ring + getpagesize();
    size_t offset = position % RING_SIZE, first = MIN(size, RING_SIZE - offset);
    memcpy(copy, data + offset, first);
    memcpy((uint8_t *)copy + first, data, size - first);
}

// Without privilege, a timer that finds the thread in the kernel tries again, and each try costs
// the thread an interrupt. So a thread that is there often gets a slower timer.
static void note_wait(struct perf_timer *timer, uint64_t wait_ns)
{
    timer->usual_wait_ns = (7 * timer->usual_wait_ns + wait_ns) / 8;
    uint64_t wanted_ns =
        CLAMP(timer->usual_wait_ns / TRIES_PER_PERF_SAMPLE, MIN_DELAY_NS, MAX_DELAY_NS);
    bool is_far = wanted_ns > 2 * timer->delay_ns || 2 * wanted_ns <= timer->delay_ns;
    if (is_far && ioctl(timer->fd, PERF_EVENT_IOC_PERIOD, &wanted_ns) == 0)
        timer->delay_ns = wanted_ns;
}

static void read_perf_sample(const struct perf_timer *timer, const struct perf_sample *perf_sample,
                             uint64_t position, struct capture *capture)
{
    uint64_t real_size = 0;
    registers_from_perf(perf_sample->registers, capture->registers);
    capture->has_all_registers = true;
    if (perf_sample->stack_size)
        copy_out(timer, position + perf_sample->stack_size, sizeof real_size, &real_size);
    capture->size = MIN(real_size, CAPTURE_SIZE);
    copy_out(timer, position, capture->size, capture->stack);
}

bool perf_timer_take(struct perf_timer *timer, struct capture *capture)
{
    if (!timer->is_armed)
        return false;
    bool is_taken = false;
    uint64_t head = __atomic_load_n(&timer->ring->data_head, __ATOMIC_ACQUIRE);
    struct perf_sample perf_sample;
    for (uint64_t tail = timer->ring->data_tail; tail < head; tail += perf_sample.header.size) {
        copy_out(timer, tail, sizeof perf_sample, &perf_sample);
        timer->is_armed &= perf_sample.header.type != PERF_RECORD_SAMPLE;
        if (perf_sample.header.type != PERF_RECORD_SAMPLE ||
            perf_sample.abi != PERF_SAMPLE_REGS_ABI_64)
            continue;
        note_wait(timer, perf_sample.timed_ns - timer->timed_ns);
        timer->timed_ns = perf_sample.timed_ns;
        is_taken = true;
        if (capture)
            read_perf_sample(timer, &perf_sample, tail + sizeof perf_sample, capture);
    }
    __atomic_store_n(&timer->ring->data_tail, head, __ATOMIC_RELEASE);
    return is_taken;
}

// The kernel switches the event off a moment after its sample, which can undo our arming it again.
// So one that has not fired is switched off and on. On with no sample left, it would fire without
// end.
void perf_timer_arm(struct perf_timer *timer)
{
    uint64_t timed_ns;
    if (timer->is_armed)
        ioctl(timer->fd, PERF_EVENT_IOC_DISABLE, 0);
    if (perf_timer_take(timer, NULL) || !timer->is_armed) {
        timer->is_armed = ioctl(timer->fd, PERF_EVENT_IOC_REFRESH, 1) == 0;
        return;
    }
    if (read(timer->fd, &timed_ns, sizeof timed_ns) == sizeof timed_ns)
        note_wait(timer, timed_ns - timer->timed_ns);
    ioctl(timer->fd, PERF_EVENT_IOC_ENABLE, 0);
}
